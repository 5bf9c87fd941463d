// The assembler for SSE4.2, AVX2 and AVX-512: Xbyak, with what lets a generator of products be
// written once for every vector width.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_

#include <xbyak/xbyak.h>

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "base/os/calling_convention.h"
#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/x86/unwind_info.h"

namespace quern::cpu_jit {

using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;

// Lets a block take an address in Xbyak's notation, such as rsi + 4.
template <std::convertible_to<RegExp> Operand>
struct AddressConversion<Operand> {
  static Address From(const RegExp& operand) {
    const Xbyak::Reg& index = operand.getIndex();
    return {Gpr{operand.getBase().getIdx()}, static_cast<int64_t>(operand.getDisp()),
            index.isNone() ? Address::kNoIndex : Gpr{index.getIdx()}, operand.getScale()};
  }
};

template <>
struct ScalarConversion<Reg64> {
  static Scalar From(const Reg64& reg) { return Gpr{reg.getIdx()}; }
};

// The other way. An operand has so many bits, where its instruction does not tell.
RegExp ToRegExp(const Address& address);
Xbyak::Address At(const Address& address, int bits = 0);
Xbyak::Address BroadcastAt(const Address& address);

// The body finds the argument in rdi, whatever the calling convention. It may use every register
// but rsp and rbp, and calls nothing.
class X86Assembler : public Xbyak::CodeGenerator, public Assembler {
 public:
  static StatusOr<MachineCode> Assemble(Isa isa, absl::FunctionRef<void(X86Assembler&)> body,
                                        os::CallingConvention convention);

  // A build has one back end, so every assembler is of this class.
  static X86Assembler& Of(Assembler& assembler) { return static_cast<X86Assembler&>(assembler); }

  Width width() const { return isa().width; }
  bool has_vex() const { return isa().width != Width::k128; }

  // Vector register number `index`, at the full width.
  Xmm V(int index) const;

  // A constant vector, as a memory operand.
  Xbyak::Address Constant(const std::vector<uint32_t>& lanes);

  // The first `count` lanes. Memory past those is not touched, and loads clear the other lanes.
  void Load(const Xmm& vector, const Address& address, int count);
  void Store(const Address& address, const Xmm& vector, int count);

  // The same for a byte to each lane, and for a vector's first bytes as Encoder has it.
  void LoadBytes(const Xmm& vector, const Address& address, int count, bool is_signed);
  void StoreBytes(const Address& address, const Xmm& vector, int count);

  void Broadcast(const Xmm& vector, const Address& address);
  void Move(const Xmm& to, const Xbyak::Operand& from);
  void Zero(const Xmm& vector);

  // Adds four products of unsigned and signed bytes to each lane. Needs VNNI.
  void MultiplyAddBytes(const Xmm& sums, const Xmm& unsigned_bytes, const Xmm& signed_bytes) {
    const bool is_vex = width() == Width::k256 && isa().Has(Isa::kVexVnni);
    vpdpbusd(sums, unsigned_bytes, signed_bytes, is_vex ? Xbyak::VexEncoding : Xbyak::EvexEncoding);
  }

  // Prefetches the lines from a pointer on into the second cache, for as far as it then advances.
  // Changes rax.
  void PrefetchAndAdvance(Gpr pointer, const Address& bytes);

  // Places a label that is jumped to.
  void Join(Xbyak::Label& label);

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
  void Clear(int vector) override { Zero(V(vector)); }
  void SetTail(const Scalar& count) override;
  void IfZero(Gpr reg, Body body) override { If(reg, /*is_zero=*/true, body); }
  void IfNotZero(Gpr reg, Body body) override { If(reg, /*is_zero=*/false, body); }
  void CountDown(const Scalar& counter, Body body) override;
  void WhileAtLeast(Gpr left, int chunk, Body body) override;

 private:
  // Gives Xbyak plain memory: the code runs elsewhere. A failure throws, since Xbyak without
  // exceptions would go on to write through a null pointer.
  struct HeapAllocator : Xbyak::Allocator {
    uint8_t* alloc(size_t size) override { return new uint8_t[size]; }
    void free(uint8_t* memory) override { delete[] memory; }
    bool useProtect() const override { return false; }
  };

  X86Assembler(Isa isa, HeapAllocator* allocator);

  UnwindInfo EmitFunction(bool is_microsoft, absl::FunctionRef<void(X86Assembler&)> body);
  void EmitInFrame(Body body);

  bool TakesOperand(const Location& memory) const override;
  void EncodeMove(int reg, const Location& from) override;
  void EncodeStore(const Address& to, int reg, int count) override;
  void EncodeStoreBytes(const Address& to, int reg, int count) override;
  void EncodeOperation(Opcode opcode, int result, int x, const Location& y, int immediate) override;
  void EncodeFma(int result, int x, const Location& y, const Location& z) override;

  void If(Gpr reg, bool is_zero, Body body);
  bool IsTail(int count) const { return tail_ && count == tail(); }
  const Xbyak::Opmask& MaskOf(int count);
  void ForEachTail(int count, absl::FunctionRef<void(int count)> body);
  void LoadUnmasked(const Xmm& vector, const Address& address, int count);
  void StoreUnmasked(const Address& address, const Xmm& vector, int count);
  void LoadUpToFour(const Xmm& vector, const Address& address, int count);
  void StoreUpToFour(const Address& address, const Xmm& vector, int count);

  int frame_bytes_ = 0;
  int mask_count_ = 0;           // Of the lanes that k1 is known to select.
  std::optional<Address> tail_;  // Holds its count. k3 selects its lanes.
  std::map<std::vector<uint32_t>, Xbyak::Label> constants_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_
