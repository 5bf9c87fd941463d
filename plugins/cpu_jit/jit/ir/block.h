// Straight-line vector code, written as arithmetic on values:
//
//   Block::Emit(assembler, [&](Block& b) {
//     b.Store(y, Fma(b.Load(x), b.Constant(2), b.Load(x + 64)));
//   });
//
// The block records instructions. When it ends, the register allocator passes them to the encoder.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/ir/encoder.h"
#include "plugins/cpu_jit/jit/ir/instruction.h"

namespace quern::cpu_jit {

class Block;

// One vector, or a bundle of several that are computed in lockstep, so that each hides the others'
// latency. Where the two meet, the single one serves the whole bundle.
struct Vec {
  static constexpr int kMaxInBundle = 4;

  Vec operator[](int index) const { return {block, 1, {ids[size == 1 ? 0 : index]}}; }
  void Append(const Vec& single);

  Block* block = nullptr;
  int size = 0;
  std::array<int, kMaxInBundle> ids = {};
};

class Block {
 public:
  // Registers below `first_free` are left alone, unless the block is told of them.
  static void Emit(Encoder& encoder, absl::FunctionRef<void(Block&)> body, int first_free = 0);

  const Encoder::Features& features() const { return encoder_.features(); }
  int lanes() const { return features().lanes; }

  Vec Constant(float value);
  Vec Bits(uint32_t bits);

  // `inside` in the first `count` lanes, and `outside` in the rest.
  Vec Bits(int count, uint32_t inside, uint32_t outside);
  Vec EachLane(std::vector<uint32_t> bits);

  using Element = Location::Element;

  // Memory is read when the value is needed, perhaps more than once: the block must not store there
  // before it is done with the value.
  Vec Load(const Address& address, int count, Element element = Element::k32Bits);
  Vec Load(const Address& address) { return Load(address, lanes()); }
  Vec Broadcast(const Address& address, Element element = Element::k32Bits);
  void Store(const Address& address, const Vec& value, int count);
  void Store(const Address& address, const Vec& value) { Store(address, value, lanes()); }
  void StoreBytes(const Address& address, const Vec& value, int count);  // See Encoder.

  // Adds the distance that memory holds to a general register. The block must be done with what it
  // has loaded through that.
  void Advance(Gpr pointer, const Address& bytes);

  // What a register holds when the block begins. Take frees it afterwards; Borrow leaves it as it
  // is, and is for registers below `first_free`.
  Vec Take(int reg);
  Vec Borrow(int reg);

  // Has a register hold a value from here to the block's end.
  void Keep(int reg, const Vec& value);

  Vec Apply(Opcode opcode, const Vec& a, int immediate = 0);
  Vec Apply(Opcode opcode, const Vec& a, const Vec& b, int immediate = 0);
  Vec Fma(const Vec& a, const Vec& b, const Vec& c);

 private:
  explicit Block(Encoder& encoder) : encoder_(encoder) {}

  Vec Add(const Value& value);
  Vec Compute(Opcode opcode, std::initializer_list<Vec> arguments, int immediate);

  Encoder& encoder_;
  std::vector<Value> values_;
  std::vector<Instruction> instructions_;
  std::map<std::vector<uint32_t>, Vec> constants_;
};

inline Vec operator+(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kAdd, a, b); }
inline Vec operator-(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kSub, a, b); }
inline Vec operator*(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kMul, a, b); }
inline Vec operator/(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kDiv, a, b); }
inline Vec operator&(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kAnd, a, b); }
inline Vec operator|(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kOr, a, b); }
inline Vec operator^(const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kXor, a, b); }
inline Vec operator<<(const Vec& a, int bits) {
  return a.block->Apply(Opcode::kShiftLeft, a, bits);
}
inline Vec operator>>(const Vec& a, int bits) {
  return a.block->Apply(Opcode::kShiftRight, a, bits);
}
inline Vec operator+(const Vec& a, float b) { return a + a.block->Constant(b); }
inline Vec operator*(const Vec& a, float b) { return a * a.block->Constant(b); }

// Takes each bit from one of the two.
inline Vec Select(const Vec& mask, const Vec& where_set, const Vec& otherwise) {
  return ((where_set ^ otherwise) & mask) ^ otherwise;
}

// a * b + c, rounded once where the processor can.
inline Vec Fma(const Vec& a, const Vec& b, const Vec& c) { return a.block->Fma(a, b, c); }
inline Vec Fma(const Vec& a, float b, const Vec& c) { return Fma(a, a.block->Constant(b), c); }

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_
