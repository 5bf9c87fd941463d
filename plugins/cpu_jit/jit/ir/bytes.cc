#include "plugins/cpu_jit/jit/ir/bytes.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace quern::cpu_jit {
namespace {

Block::Element ElementOf(Type type) {
  return type == Type::kInt8 ? Block::Element::kInt8 : Block::Element::kUint8;
}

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
  // The bound goes second, so that NaN becomes it.
  const Vec above = b.Apply(Opcode::kMax, level, b.Constant(least));
  return b.Apply(Opcode::kMin, above, b.Constant(least + 255));
}

PackedBytes::PackedBytes(const Vec& x, int zero, Type type) {
  Block& b = *x.block;
  // NaN and what is too small become the least integer. So would what is too large.
  const Vec integers = b.Apply(Opcode::kToInt, b.Apply(Opcode::kMin, b.Constant(0x1p30F), x));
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
