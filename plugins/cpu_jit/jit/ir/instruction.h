// The instructions that a block records, and the values that they work on.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_INSTRUCTION_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_INSTRUCTION_H_

#include <array>
#include <cstdint>
#include <vector>

#include "plugins/cpu_jit/jit/ir/address.h"

namespace quern::cpu_jit {

enum class Opcode : uint8_t {
  // Of two values, in either order.
  kAdd,
  kMul,
  kAnd,
  kOr,
  kXor,
  kMulInt,
  kMaxInt,
  kMaxUnsigned,
  kAddWordsSaturated,
  kAddBytesSaturated,  // Unsigned.
  kAddInt,
  // Of two.
  kSub,
  kDiv,
  kMin,  // These two keep a NaN in the second. See Encoder::Features for one in the first.
  kMax,
  kMinNumber,  // These two give the second, which is no NaN, for a quiet NaN in the first.
  kMaxNumber,
  kCompare,  // All ones or zeros.
  kSubInt,
  kPermute,       // The lanes of the second that the first names. Not for four lanes.
  kPermuteBytes,  // The same for bytes, by their low six bits. See Encoder::Features.
  kShuffleBytes,  // Within each 128 bits, the bytes of the first that the second names; 0 from 128
                  // on. See Encoder::Features for 16 to 127.
  // Narrow, with saturation. Each 128 bits of the result have the first's, then the second's.
  kPackToWords,
  kPackToInt8,  // From words, as is the next.
  kPackToUint8,
  kPackToBfloat16,  // The second's floats and then the first's, rounded. Needs Isa::kBf16.
  // Of one. kSwap exchanges lanes that are `immediate` apart.
  kSqrt,
  kRound,
  kToFloat,
  kToInt,  // The nearest. See Encoder::Features for what does not fit.
  kShiftLeft,
  kShiftRight,
  kShiftWordsRight,  // Of 16 bits each.
  kShiftLanesDown,   // Only for four lanes. Anything may come in above.
  kSignsOfBytes,     // All ones or zeros in each. It comes with kPermuteBytes.
  kSwap,
  // The rest are the block's own.
  kFma,
  kStore,
  kStoreBytes,
  kKeep,
  kAdvance,
};

// Immediates of kCompare and kRound.
enum Predicate : uint8_t { kEqual = 0, kLess = 1, kLessOrEqual = 2, kUnordered = 3, kNotEqual = 4 };
enum Rounding : uint8_t { kToNearest = 8, kDown = 9, kUp = 10 };

// Where a vector can be read.
struct Location {
  enum class Kind : uint8_t { kNone, kRegister, kMemory, kBroadcast, kSpillSlot, kConstant };

  // What memory holds for each lane. Integers are extended to 32 bits, and float16 to float32.
  // Those of 16 bits are loaded only in whole vectors, and float16 only where features allow.
  enum class Element : uint8_t { k32Bits, kInt8, kUint8, kUint16, kFloat16 };

  static Location Register(int reg) { return {.kind = Kind::kRegister, .reg = reg}; }

  Kind kind = Kind::kNone;
  int reg = -1;
  int count = 0;  // Of the lanes in memory. The others are 0.
  Address address = {};
  Element element = Element::k32Bits;
  const std::vector<uint32_t>* constant = nullptr;
};

struct Value {
  int reg = -1;           // That holds it, if any.
  bool borrowed = false;  // That register must not change.
  Location memory = {};   // Where else it is, if anywhere.
};

// Results and arguments are places in the block's list of values, or -1.
struct Instruction {
  Opcode opcode;
  int result = -1;
  std::array<int, 3> arguments = {-1, -1, -1};
  int immediate = 0;
  Address address = {};
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_INSTRUCTION_H_
