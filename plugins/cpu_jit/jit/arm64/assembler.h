// The assembler for AArch64 and NEON, on asmjit.
//
// Instructions here take no operand in memory, and only small numbers. So the assembler keeps a few
// registers of its own, in which it makes up what a generator's addresses and distances need.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_ARM64_ASSEMBLER_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_ARM64_ASSEMBLER_H_

#include <asmjit/arm/a64assembler.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/jit/assembler.h"

namespace quern::cpu_jit {

namespace a64 = asmjit::a64;

// A Gpr's number is that of its register, but for the stack.
inline a64::Gp X(Gpr reg) { return reg == kStack ? a64::sp : a64::x(reg.number); }

// Free for a generator of this architecture, beside those that any has.
inline constexpr Gpr kLink = {30};

class Arm64Assembler : public a64::Assembler, public cpu_jit::Assembler {
 public:
  // A build has one back end, so every assembler is of this class.
  static Arm64Assembler& Of(cpu_jit::Assembler& assembler) {
    return static_cast<Arm64Assembler&>(assembler);
  }

  Arm64Assembler(Isa isa, asmjit::CodeHolder& code);

  // The whole function, and then its constants.
  void EmitFunction(absl::FunctionRef<void(cpu_jit::Assembler&)> body);

  // The first `count` lanes. Memory past those is not touched, and the other lanes are cleared.
  void Load(int vector, const Address& address, int count);

  // Fills `count` registers from `first` on with the vectors at a pointer, and advances it.
  void LoadAndAdvance(int first, int count, Gpr pointer);

  void LoadConstant(int vector, const std::vector<uint32_t>& lanes);

  // As an operand of a load or a store of so many bytes. It holds until the next is asked for.
  a64::Mem At(const Address& address, int bytes);

  Address Reserve(int bytes) override;
  void Assign(const Scalar& to, const Scalar& from) override;
  void Add(const Scalar& to, const Scalar& amount) override;
  void Set(const Scalar& to, int64_t number) override;
  void Advance(const Scalar& pointer, int64_t bytes) override;
  void PointAt(Gpr to, const Address& address) override;
  void Multiply(Gpr to, const Address& factor, int number) override;
  void ShiftRight(Gpr reg, int bits) override;
  void Mask(Gpr reg, int mask) override;
  void Prefetch(const Address& address) override;
  void RaiseAtomically(const Address& shared, const Address& own, bool is_signed) override;
  void Clear(int vector) override { movi(a64::v(vector).b16(), 0); }
  void SetTail(const Scalar& count) override;
  void IfZero(Gpr reg, Body body) override { If(reg, /*is_zero=*/true, body); }
  void IfNotZero(Gpr reg, Body body) override { If(reg, /*is_zero=*/false, body); }
  void CountDown(const Scalar& counter, Body body) override;
  void WhileAtLeast(Gpr left, int chunk, Body body) override;

 private:
  // The assembler's own: for an address, a scalar from memory, the tail's count and a large number.
  static constexpr Gpr kPointer = {16}, kValue = {17}, kTail = {5};
  static constexpr a64::GpX kNumber = a64::x4;  // As a Gpr, that number is the stack.

  // What is known to hold at a place in the code. It is of use only as long as nothing is emitted
  // after that place but by the block at hand.
  struct Known {
    size_t until = 0;
    std::optional<Address> pointer = {};  // What kPointer holds.

    // The last store of a whole vector, and where its instruction ends.
    int stored = -1;
    size_t stored_until = 0;
    a64::Mem stored_at = {};
  };

  void BeginBlock() override;
  bool TakesOperand(const Location& /*memory*/) const override { return false; }
  void EncodeMove(int reg, const Location& from) override;
  void EncodeStore(const Address& to, int reg, int count) override;
  void EncodeStoreBytes(const Address& to, int reg, int count) override;
  void EncodeOperation(Opcode opcode, int result, int x, const Location& y, int immediate) override;
  void EncodeFma(int result, int x, const Location& y, const Location& z) override;

  // Emits an instruction of a block, which changes no general register of the generator's.
  void InBlock(Body emit);

  // A register that holds the address.
  a64::Gp Pointer(const Address& address);

  // The first `count` elements of `size` bytes each. The count may be the tail.
  void LoadElements(int vector, const Address& address, int count, int size);
  void StoreElements(const Address& address, int vector, int count, int size);
  void ForEachTail(int count, absl::FunctionRef<void(int count)> body);

  a64::Gp InRegister(const Scalar& scalar);
  void Update(const Scalar& scalar, absl::FunctionRef<void(const a64::Gp&)> change);
  void AddNumber(const a64::Gp& to, const a64::Gp& from, int64_t number);
  void If(Gpr reg, bool is_zero, Body body);
  void EmitConstants();

  int frame_bytes_ = 0;
  bool has_tail_ = false;
  bool in_block_ = false;
  Known known_;
  std::map<std::vector<uint32_t>, asmjit::Label> constants_;  // That are yet to be emitted.
  size_t first_constant_used_at_ = 0;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_ARM64_ASSEMBLER_H_
