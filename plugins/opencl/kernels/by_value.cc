#include "plugins/opencl/kernels/by_value.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace quern::opencl {
namespace {

std::array<uint32_t, 3> DivisorWords(int64_t divisor) {
  const uint64_t by = std::max<int64_t>(divisor, 1);
  const auto shift = static_cast<uint32_t>(std::bit_width(by - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - by) << 32) / by + 1;
  return {static_cast<uint32_t>(divisor), static_cast<uint32_t>(multiplier), shift};
}

// Calls `use` with the bytes of the number in that form.
void Encode(Field::Form form, int64_t number, auto use) {
  const auto give = [&](const auto& encoded) {
    use(std::span(reinterpret_cast<const char*>(&encoded), sizeof encoded));
  };
  switch (form) {
    case Field::Form::kInt:
      return give(static_cast<int32_t>(number));
    case Field::Form::kLong:
      return give(number);
    case Field::Form::kFloat:
      return give(static_cast<float>(number));
    case Field::Form::kDivisor:
      return give(DivisorWords(number));
  }
}

}  // namespace

ByValue::ByValue(const Field& field) {
  Encode(field.form, field.value.hint(),
         [&](std::span<const char> encoded) { bytes.assign(encoded.data(), encoded.size()); });
  if (field.value.varies()) varying.emplace_back(0, field);
}

void ByValue::Append(const ByValue& more) {
  for (const auto& [place, field] : more.varying) varying.emplace_back(bytes.size() + place, field);
  bytes += more.bytes;
}

bool ByValue::Update(Variables variables) {
  bool changed = false;
  for (const auto& [place, field] : varying) {
    char* const old = &bytes[place];
    Encode(field.form, field.value.At(variables), [&](std::span<const char> encoded) {
      changed |= std::memcmp(old, encoded.data(), encoded.size()) != 0;
      std::memcpy(old, encoded.data(), encoded.size());
    });
  }
  return changed;
}

}  // namespace quern::opencl
