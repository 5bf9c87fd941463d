// Straight-line vector code, written as arithmetic on values:
//
//   Block::Emit(assembler, [&](Block& b) {
//     b.Store(rdx, Fma(b.Load(rsi), b.Constant(2), b.Load(rcx)));
//   });
//
// The block picks registers, spills, and spells each operation for the instruction set.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"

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

enum class Opcode : uint8_t {
  // Of two values, in either order.
  kAdd,
  kMul,
  kAnd,
  kOr,
  kXor,
  kAddInt,
  // Of two. On NaN, kMin and kMax give the second. kCompare gives all ones or zeros.
  kSub,
  kDiv,
  kMin,
  kMax,
  kCompare,
  kSubInt,
  // Of one. kSwap exchanges lanes that are `immediate` apart.
  kSqrt,
  kRound,
  kToFloat,
  kShiftLeft,
  kShiftRight,
  kShiftWordsRight,  // Of 16 bits each.
  kSwap,
  // The rest are the block's own.
  kFma,
  kStore,
  kKeep,
};

// Immediates of kCompare and kRound.
enum Predicate : uint8_t { kEqual = 0, kLess = 1, kLessOrEqual = 2, kUnordered = 3, kNotEqual = 4 };
enum Rounding : uint8_t { kToNearest = 8, kDown = 9, kUp = 10 };

class Block {
 public:
  // Registers below `first_free` are left alone, unless the block is told of them.
  static void Emit(Assembler& assembler, absl::FunctionRef<void(Block&)> body, int first_free = 0);

  int lanes() const { return assembler_.lanes(); }

  Vec Constant(float value);
  Vec Bits(uint32_t bits);

  // `inside` in the first `count` lanes, and `outside` in the rest.
  Vec Bits(int count, uint32_t inside, uint32_t outside);

  // Memory is read when the value is needed, perhaps more than once: the block must not store there
  // before it is done with the value.
  Vec Load(const RegExp& address, int count);
  Vec Load(const RegExp& address) { return Load(address, lanes()); }
  Vec Broadcast(const RegExp& address);
  void Store(const RegExp& address, const Vec& value, int count);
  void Store(const RegExp& address, const Vec& value) { Store(address, value, lanes()); }

  // What a register holds when the block begins. Take frees it afterwards; Borrow leaves it as it
  // is, and is for registers below `first_free`.
  Vec Take(int reg);
  Vec Borrow(int reg);

  // Has a register hold a value from here to the block's end.
  void Keep(int reg, const Vec& value);

  Vec Apply(Opcode opcode, const Vec& a, int immediate = 0);
  Vec Apply(Opcode opcode, const Vec& a, const Vec& b, int immediate = 0);
  Vec Fma(const Vec& a, const Vec& b, const Vec& c);

  // What the register allocator works on.
  struct Value {
    enum class Home : uint8_t { kNone, kMemory, kBroadcast, kStack, kConstant };

    Home home = Home::kNone;  // Where it can be had if it is in no register.
    bool borrowed = false;
    int reg = -1;
    int count = 0;  // Of lanes in memory.
    RegExp address = {};
    const std::vector<uint32_t>* constant = nullptr;
  };
  struct Instruction {
    Opcode opcode;
    int result = -1;
    std::array<int, 3> arguments = {-1, -1, -1};
    int immediate = 0;
    RegExp address = {};
  };

 private:
  explicit Block(Assembler& assembler) : assembler_(assembler) {}

  Vec Add(const Value& value);
  Vec Compute(Opcode opcode, std::initializer_list<Vec> arguments, int immediate);

  Assembler& assembler_;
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

// a * b + c, rounded once where the processor can.
inline Vec Fma(const Vec& a, const Vec& b, const Vec& c) { return a.block->Fma(a, b, c); }
inline Vec Fma(const Vec& a, float b, const Vec& c) { return Fma(a, a.block->Constant(b), c); }

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_BLOCK_H_
