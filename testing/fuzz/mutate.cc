#include "testing/fuzz/mutate.h"

#include <cstdint>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "runtime/onnx/test_writer.h"

namespace quern::fuzz {
namespace {

namespace write = onnx::write;
using protozero::pbf_wire_type;

struct Field {
  uint32_t number;
  pbf_wire_type type;
  std::string bytes;  // All of it.
  std::string_view payload = {};
  int64_t integer = 0;
};

// None if it is no message.
std::vector<Field> Parse(std::string_view message) try {
  std::vector<Field> fields;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* begin = message.data(); reader.next(); begin = reader.data().data()) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type(), ""});
    if (field.type == pbf_wire_type::varint) {
      field.integer = reader.get_int64();
    } else if (field.type == pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.payload = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    field.bytes.assign(begin, reader.data().data());
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

int64_t OddInteger(int64_t near, std::mt19937& random) {
  const int64_t small = static_cast<int64_t>(random() % 9) - 2;
  const uint64_t power = uint64_t{1} << (random() % 64);
  const uint64_t choices[] = {static_cast<uint64_t>(small),
                              static_cast<uint64_t>(small),
                              random() % 18,
                              static_cast<uint64_t>(near) + small - 2,
                              power,
                              power - 1,
                              -power};
  return static_cast<int64_t>(choices[random() % std::size(choices)]);
}

float OddFloat(std::mt19937& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float kChoices[] = {
      0, 1, 0.5F, 3, 1e-30F, 1e9F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  return kChoices[random() % std::size(kChoices)] * (random() % 3 == 0 ? -1.0F : 1.0F);
}

// A name, or a tensor's elements.
std::string MutateBytes(std::string bytes, std::mt19937& random) {
  const auto overwrite = [&](auto number) {
    const size_t place = random() % (bytes.size() / sizeof number) * sizeof number;
    std::memcpy(&bytes[place], &number, sizeof number);
  };
  if (bytes.size() >= 8 && random() % 2 == 0) {
    overwrite(OddInteger(0, random));
  } else if (bytes.size() >= 4) {
    overwrite(OddFloat(random));
  } else if (!bytes.empty()) {
    bytes.back() = static_cast<char>('0' + random() % 10);
  }
  return bytes;
}

std::string Mutate(std::string_view message, std::string_view donor, std::mt19937& random,
                   int depth) {
  std::vector<Field> fields = depth < 16 ? Parse(message) : std::vector<Field>();
  if (fields.empty()) return MutateBytes(std::string(message), random);

  // The larger of two, since a message is mostly what it holds.
  Field *field = &fields[random() % fields.size()], *other = &fields[random() % fields.size()];
  if (depth < 2 && other->bytes.size() > field->bytes.size()) field = other;
  std::vector<Field> gifts = Parse(donor);
  const Field* const stranger = gifts.empty() ? nullptr : &gifts[random() % gifts.size()];
  const Field* counterpart = nullptr;
  for (const Field& candidate : gifts) {
    if (candidate.number == field->number && (counterpart == nullptr || random() % 2 == 0))
      counterpart = &candidate;
  }

  const uint32_t choice = depth > 0 ? random() % 16 : 15;
  if (choice == 0) {
    field->bytes.clear();
  } else if (choice == 1) {
    field->bytes += field->bytes;
  } else if (choice == 2 && stranger != nullptr) {
    field->bytes += stranger->bytes;
  } else if (choice <= 4 && counterpart != nullptr) {
    field->bytes = counterpart->bytes;
  } else if (field->type == pbf_wire_type::varint) {
    field->bytes = write::Int(field->number, OddInteger(field->integer, random));
  } else if (field->type == pbf_wire_type::length_delimited) {
    field->bytes = write::Text(
        field->number, Mutate(field->payload, counterpart != nullptr ? counterpart->payload : "",
                              random, depth + 1));
  } else {
    field->bytes = write::Float(field->number, OddFloat(random));
  }
  std::string mutated;
  for (const Field& each : fields) mutated += each.bytes;
  return mutated;
}

}  // namespace

std::string MutateMessage(std::string_view message, std::string_view donor, std::mt19937& random) {
  return Mutate(message, donor, random, 0);
}

}  // namespace quern::fuzz
