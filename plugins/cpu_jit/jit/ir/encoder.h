// What the register allocator asks of an instruction set. Registers are vector registers, by
// number.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_ENCODER_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_ENCODER_H_

#include "plugins/cpu_jit/jit/ir/instruction.h"

namespace quern::cpu_jit {

class Encoder {
 public:
  struct Features {
    int lanes;
    int registers;        // At most 32.
    bool three_operands;  // If not, an operation overwrites its first argument.
    bool fma;
    bool permutes_bytes = false;  // Across a vector of 64.
    bool loads_float16 = false;

    // Where x86 and Arm differ. Each default is x86's.
    bool fma_only_accumulates = false;    // If not, it may overwrite a factor instead.
    bool extremes_keep_nan = false;       // If not, kMin and kMax pass over a NaN in the first.
    bool to_int_saturates = false;        // And NaN gives 0. If not, both give the least integer.
    bool shuffles_clear_from_16 = false;  // If not, indices below 128 count modulo 16.
  };

  explicit Encoder(const Features& features) : features_(features) {}
  virtual ~Encoder() = default;

  const Features& features() const { return features_; }

  // From here to the block's end, nothing but this interface emits code.
  virtual void BeginBlock() {}

  // Whether an instruction can read this place in memory directly, as one of its arguments.
  virtual bool TakesOperand(const Location& memory) const = 0;

  // Aligned room for a vector, until the function ends.
  virtual Address NewSpillSlot() = 0;

  virtual void EncodeMove(int reg, const Location& from) = 0;
  virtual void EncodeStore(const Address& to, int reg, int count) = 0;

  // A register's first bytes: fewer than it has lanes, or 1, 2 or 4 times as many.
  virtual void EncodeStoreBytes(const Address& to, int reg, int count) = 0;

  // Adds the distance that memory holds to a general register.
  virtual void EncodeAdvance(Gpr pointer, const Address& bytes) = 0;

  // result = x op y. An operation of one argument has it as both.
  virtual void EncodeOperation(Opcode opcode, int result, int x, const Location& y,
                               int immediate) = 0;

  // result = x * y + z. The result is the register z or, where the features allow, x. At most one
  // of y and z is in memory.
  virtual void EncodeFma(int result, int x, const Location& y, const Location& z) = 0;

 private:
  Features features_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_ENCODER_H_
