// What lets a generator be written once for every architecture: general registers, a stack frame,
// loops and tails. Vectors are computed in the blocks of jit/ir, for which this is the encoder.
//
// jit/x86 and jit/arm64 each derive an assembler from it, and the build links one of them.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_ASSEMBLER_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_ASSEMBLER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/ir/address.h"
#include "plugins/cpu_jit/jit/ir/encoder.h"
#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

// An assembler specialises this with `static Scalar From(const Operand&)`, for its own notation.
template <typename Operand>
struct ScalarConversion;

// A pointer or a count, of 64 bits: in a general register, or in memory.
struct Scalar {
  Scalar(Gpr reg) : address(reg), is_register(true) {}
  Scalar(const Address& memory) : address(memory), is_register(false) {}

  template <typename Operand, typename = decltype(&ScalarConversion<Operand>::From)>
  Scalar(const Operand& operand) : Scalar(ScalarConversion<Operand>::From(operand)) {}

  Address address;  // A register is its base.
  bool is_register;
};

// Assembles one function, `void (Arguments*)`, which follows the system's calling convention.
class Assembler : public Encoder {
 public:
  using Body = absl::FunctionRef<void()>;

  static StatusOr<MachineCode> Assemble(Isa isa, absl::FunctionRef<void(Assembler&)> body);

  Isa isa() const { return isa_; }
  int lanes() const { return features().lanes; }
  int vector_bytes() const { return 4 * lanes(); }
  int registers() const { return features().registers; }

  // ---- The function

  // A field of the arguments, by its offsetof. Kernels may change their arguments.
  static Address Argument(size_t offset) { return kArguments + static_cast<int64_t>(offset); }

  // Room on the stack until the function ends, aligned for a vector.
  virtual Address Reserve(int bytes) = 0;

  // Has `emit` called after the function's body.
  void BeforeReturn(std::function<void()> emit) { before_return_ = std::move(emit); }

  // ---- Scalars. Of two, at most one is in memory.

  virtual void Assign(const Scalar& to, const Scalar& from) = 0;
  virtual void Add(const Scalar& to, const Scalar& amount) = 0;

  // In memory, the number must fit 32 bits.
  virtual void Set(const Scalar& to, int64_t number) = 0;

  // Adds a distance of any size. May change kScratch.
  virtual void Advance(const Scalar& pointer, int64_t bytes) = 0;

  virtual void PointAt(Gpr to, const Address& address) = 0;
  virtual void Multiply(Gpr to, const Address& factor, int number) = 0;
  virtual void ShiftRight(Gpr reg, int bits) = 0;

  // The mask's ones are adjacent, and some of its bits are 0.
  virtual void Mask(Gpr reg, int mask) = 0;

  // ---- Memory

  // Into the first cache.
  virtual void Prefetch(const Address& address) = 0;

  // Makes 32 bits that threads share at least as large as those at `own`, and orders nothing else.
  // Changes kScratch and G(0).
  virtual void RaiseAtomically(const Address& shared, const Address& own, bool is_signed) = 0;

  // ---- Vectors

  virtual void Clear(int vector) = 0;

  // For a number of lanes that is known only when the code runs, from 1 to all. From here on, a
  // count of tail() stands for it. Changes kScratch.
  virtual void SetTail(const Scalar& count) = 0;
  int tail() const { return lanes() - 1; }

  // ---- Control

  virtual void IfZero(Gpr reg, Body body) = 0;
  virtual void IfNotZero(Gpr reg, Body body) = 0;

  // Emits a loop that counts `counter` down. The first needs it above 0.
  virtual void CountDown(const Scalar& counter, Body body) = 0;
  void Repeat(const Scalar& counter, int64_t times, Body body);

  // Calls body(count) to emit the work on the next `count` of `total` things: in a loop for whole
  // chunks, and once for the rest.
  void InChunks(const Scalar& counter, int64_t total, int chunk,
                absl::FunctionRef<void(int count)> body);

  // Emits a loop that takes `chunk`, which is below 4096, from `left` for as long as it has that
  // many.
  virtual void WhileAtLeast(Gpr left, int chunk, Body body) = 0;

  // InChunks for so many floats as `left` holds: whole chunks, whole vectors, and then a tail.
  void InVectors(Gpr left, int chunk, absl::FunctionRef<void(int count)> body);

 protected:
  Assembler(Isa isa, const Features& features) : Encoder(features), isa_(isa) {}

  void EmitBody(absl::FunctionRef<void(Assembler&)> body);

 private:
  Address NewSpillSlot() final { return Reserve(vector_bytes()); }
  void EncodeAdvance(Gpr pointer, const Address& bytes) final { Add(pointer, bytes); }

  Isa isa_;
  std::function<void()> before_return_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_ASSEMBLER_H_
