#include "plugins/cpu_jit/jit/ir/bytes.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace quern::cpu_jit {
namespace {

Block::Element ElementOf(Type type) {
  return type == Type::kInt8 ? Block::Element::kInt8 : Block::Element::kUint8;
}

// The `size` entries of a table from `first` on, as often as they fit in a vector.
Vec Entries(Block& b, const std::array<uint8_t, 256>& table, int first, int size) {
  std::vector<uint32_t> lanes(b.lanes());
  for (int lane = 0; lane < b.lanes(); ++lane)
    std::memcpy(&lanes[lane], &table[first + 4 * lane % size], 4);
  return b.EachLane(lanes);
}

Vec EachByte(Block& b, int byte) { return b.Bits(byte * 0x0101'0101U); }

}  // namespace

Vec LoadFloats(Block& block, const Address& address, int count, Type type) {
  if (type == Type::kFloat32) return block.Load(address, count);
  return block.Apply(Opcode::kToFloat, block.Load(address, count, ElementOf(type)));
}

Vec BroadcastFloat(Block& block, const Address& address, Type type) {
  if (type == Type::kFloat32) return block.Broadcast(address);
  return block.Apply(Opcode::kToFloat, block.Broadcast(address, ElementOf(type)));
}

Vec Quantize(const Vec& x, const Vec& zero, Type type) {
  Block& b = *x.block;
  const float least = type == Type::kInt8 ? -128 : 0;
  const Vec whole = b.Apply(Opcode::kRound, x, kToNearest);
  const Vec level = zero.size > 0 ? whole + zero : whole;
  const Vec above = b.Apply(Opcode::kMaxNumber, level, b.Constant(least));
  return b.Apply(Opcode::kMin, above, b.Constant(least + 255));
}

PackedBytes::PackedBytes(const Vec& x, int zero, Type type) : size_(x.size) {
  Block& b = *x.block;
  // NaN has to come out least, and what is too large greatest. Each conversion gets one wrong.
  const Vec bounded = b.features().to_int_saturates
                          ? b.Apply(Opcode::kMaxNumber, x, b.Constant(-0x1p31F))
                          : b.Apply(Opcode::kMin, b.Constant(0x1p30F), x);
  const Vec integers = b.Apply(Opcode::kToInt, bounded);
  const auto words = [&](int first) {
    const Vec second = integers[std::min(first + 1, x.size - 1)];
    const Vec both = b.Apply(Opcode::kPackToWords, integers[first], second);
    const uint32_t zeros = static_cast<uint16_t>(zero) * 0x1'0001U;
    return zero == 0 ? both : b.Apply(Opcode::kAddWordsSaturated, both, b.Bits(zeros));
  };
  const Vec low = words(0);
  packed_ = b.Apply(type == Type::kInt8 ? Opcode::kPackToInt8 : Opcode::kPackToUint8, low,
                    x.size > 2 ? words(2) : low);
}

void PackedBytes::LookUp(const std::array<uint8_t, 256>& table) {
  Block& b = *packed_.block;
  const Vec indices = packed_;
  if (b.features().permutes_bytes) {
    const Vec bit_6 = b.Apply(Opcode::kSignsOfBytes, indices << 1);
    const auto quarter = [&](int first) {
      return b.Apply(Opcode::kPermuteBytes, indices, Entries(b, table, first, 64));
    };
    const auto half = [&](int first) { return Select(bit_6, quarter(first + 64), quarter(first)); };
    packed_ = Select(b.Apply(Opcode::kSignsOfBytes, indices), half(128), half(0));
    return;
  }
  // Sixteen entries at a time, with 0 for any index that is not theirs. For that, the sum takes
  // such an index to 128 or more.
  for (int first = 0; first < 256; first += 16) {
    Vec picks = indices ^ EachByte(b, first);
    if (!b.features().shuffles_clear_from_16) {
      picks = b.Apply(Opcode::kAddBytesSaturated, picks, EachByte(b, 128 - 16));
    }
    const Vec found = b.Apply(Opcode::kShuffleBytes, Entries(b, table, first, 16), picks);
    packed_ = first == 0 ? found : packed_ | found;
  }
}

Vec PackedBytes::AsFloats() const {
  Block& b = *packed_.block;
  Vec integers;
  for (int i = 0; i < size_; ++i) {
    std::vector<uint32_t> picks(b.lanes());
    for (int lane = 0; lane < b.lanes(); ++lane) picks[lane] = 0x8080'8000U | (4 * i + lane % 4);
    integers.Append(b.Apply(Opcode::kShuffleBytes, packed_, b.EachLane(picks)));
  }
  return b.Apply(Opcode::kToFloat, integers);
}

// Lane i of each four has four bytes of the bundle's vector i.
Vec PackedBytes::From(int first) const {
  Block& b = *packed_.block;
  const int quads = b.lanes() / 4;
  if (quads == 1) return first == 0 ? packed_ : b.Apply(Opcode::kShiftLanesDown, packed_, first);
  std::vector<uint32_t> sources(b.lanes());
  for (int lane = 0; lane < b.lanes(); ++lane) {
    sources[lane] = 4 * (lane % quads) + (first + lane / quads) % 4;
  }
  return b.Apply(Opcode::kPermute, b.EachLane(sources), packed_);
}

}  // namespace quern::cpu_jit
