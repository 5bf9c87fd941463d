// Xbyak, with what lets a generator be written once for every vector width.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_

#include <xbyak/xbyak.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "base/os/calling_convention.h"
#include "plugins/cpu_jit/jit/ir/encoder.h"
#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;

// Lets a block take an address in Xbyak's notation, such as rsi + 4.
template <std::convertible_to<RegExp> Operand>
struct AddressConversion<Operand> {
  static Address From(const RegExp& operand) {
    const Xbyak::Reg& index = operand.getIndex();
    return {operand.getBase().getIdx(), static_cast<int64_t>(operand.getDisp()),
            index.isNone() ? Address::kNoIndex : index.getIdx(), operand.getScale()};
  }
};

// Assembles one function, `void (Arguments*)`. Its body finds the argument in rdi, whatever the
// calling convention. It may use every register but rsp and rbp, and calls nothing.
class Assembler : public Xbyak::CodeGenerator, public Encoder {
 public:
  using Body = absl::FunctionRef<void()>;

  static StatusOr<std::vector<uint8_t>> Assemble(
      Isa isa, absl::FunctionRef<void(Assembler&)> body,
      os::CallingConvention convention = os::X86CallingConvention());

  Isa isa() const { return isa_; }
  Width width() const { return isa_.width; }
  bool has_vex() const { return isa_.width != Width::k128; }
  int lanes() const { return Lanes(isa_); }
  int vector_bytes() const { return 4 * lanes(); }
  int registers() const { return VectorRegisters(isa_); }

  // Vector register number `index`, at the full width.
  Xmm V(int index) const;

  // A field of the arguments, by its offsetof. Kernels may change their arguments.
  Xbyak::Address Argument(size_t offset) const { return qword[rdi + offset]; }

  // Aligned room on the stack, until the function ends.
  RegExp Reserve(int bytes);

  // Has `emit` called after the function's body.
  void BeforeReturn(std::function<void()> emit) { before_return_ = std::move(emit); }

  // A constant vector, as a memory operand.
  Xbyak::Address Constant(const std::vector<uint32_t>& lanes);

  // The first `count` lanes. Memory past those is not touched, and loads clear the other lanes.
  void Load(const Xmm& vector, const RegExp& address, int count);
  void Store(const RegExp& address, const Xmm& vector, int count);

  // The same for a byte to each lane, and for a vector's first bytes as Encoder has it.
  void LoadBytes(const Xmm& vector, const RegExp& address, int count, bool is_signed);
  void StoreBytes(const RegExp& address, const Xmm& vector, int count);

  // For a number of lanes that is known only when the code runs, from 1 to all. From here on, a
  // count of tail() stands for it. Changes rax.
  void SetTail(const Xbyak::Operand& count);
  int tail() const { return lanes() - 1; }

  void Broadcast(const Xmm& vector, const RegExp& address);
  void Move(const Xmm& to, const Xbyak::Operand& from);
  void Zero(const Xmm& vector);

  // Adds four products of unsigned and signed bytes to each lane. Needs VNNI.
  void MultiplyAddBytes(const Xmm& sums, const Xmm& unsigned_bytes, const Xmm& signed_bytes) {
    const bool is_vex = width() == Width::k256 && isa_.Has(Isa::kVexVnni);
    vpdpbusd(sums, unsigned_bytes, signed_bytes, is_vex ? Xbyak::VexEncoding : Xbyak::EvexEncoding);
  }

  // Adds a distance of any size to a pointer in a register or in memory. May change rax.
  void Advance(const Xbyak::Operand& pointer, int64_t bytes);

  // Places a label that is jumped to.
  void Join(Xbyak::Label& label);

  // Emits a loop that counts `counter` down. The first needs it above 0.
  void CountDown(const Xbyak::Operand& counter, Body body);
  void Repeat(const Xbyak::Operand& counter, int64_t times, Body body);

  // Calls body(count) to emit the work on the next `count` of `total` things: in a loop for whole
  // chunks, and once for the rest.
  void InChunks(const Xbyak::Operand& counter, int64_t total, int chunk,
                absl::FunctionRef<void(int count)> body);

  // Emits a loop that takes `chunk` from `left` for as long as it has that many.
  void WhileAtLeast(const Reg64& left, int chunk, Body body);

  // InChunks for so many floats as `left` holds: whole chunks, whole vectors, and then a tail.
  void InVectors(const Reg64& left, int chunk, absl::FunctionRef<void(int count)> body);

 private:
  // Gives Xbyak plain memory: the code runs elsewhere.
  struct HeapAllocator : Xbyak::Allocator {
    bool useProtect() const override { return false; }
  };

  Assembler(Isa isa, HeapAllocator* allocator);

  void EmitFunction(os::CallingConvention convention, absl::FunctionRef<void(Assembler&)> body);
  void EmitInFrame(Body body);

  bool TakesOperand(const Location& memory) const override;
  Address NewSpillSlot() override;
  void EncodeMove(int reg, const Location& from) override;
  void EncodeStore(const Address& to, int reg, int count) override;
  void EncodeStoreBytes(const Address& to, int reg, int count) override;
  void EncodeAdvance(int pointer, const Address& bytes) override;
  void EncodeOperation(Opcode opcode, int result, int x, const Location& y, int immediate) override;
  void EncodeFma(int result, int x, const Location& y, const Location& z) override;

  bool IsTail(int count) const { return tail_ && count == tail(); }
  const Xbyak::Opmask& MaskOf(int count);
  void ForEachTail(int count, absl::FunctionRef<void(int count)> body);
  void LoadUnmasked(const Xmm& vector, const RegExp& address, int count);
  void StoreUnmasked(const RegExp& address, const Xmm& vector, int count);
  void LoadUpToFour(const Xmm& vector, const RegExp& address, int count);
  void StoreUpToFour(const RegExp& address, const Xmm& vector, int count);

  Isa isa_;
  std::function<void()> before_return_;
  int frame_bytes_ = 0;
  int mask_count_ = 0;          // Of the lanes that k1 is known to select.
  std::optional<RegExp> tail_;  // Holds its count. k3 selects its lanes.
  std::map<std::vector<uint32_t>, Xbyak::Label> constants_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_X86_ASSEMBLER_H_
