// The assembler's general registers, and its control flow.

#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {
namespace {

// Xbyak has a type for each kind of operand, and takes either by reference.
class AsOperand {
 public:
  explicit AsOperand(const Scalar& scalar)
      : reg_(scalar.address.base.number),
        memory_(At(scalar.address, 64)),
        is_register_(scalar.is_register) {}

  const Xbyak::Operand& operator*() const {
    if (is_register_) return reg_;
    return memory_;
  }

 private:
  Reg64 reg_;
  Xbyak::Address memory_;
  bool is_register_;
};

}  // namespace

void X86Assembler::Assign(const Scalar& to, const Scalar& from) {
  mov(*AsOperand(to), *AsOperand(from));
}

void X86Assembler::Add(const Scalar& to, const Scalar& amount) {
  add(*AsOperand(to), *AsOperand(amount));
}

void X86Assembler::Set(const Scalar& to, int64_t number) { mov(*AsOperand(to), number); }

void X86Assembler::Advance(const Scalar& pointer, int64_t bytes) {
  if (bytes == 0) return;
  if (bytes == static_cast<int32_t>(bytes)) {
    return add(*AsOperand(pointer), static_cast<uint32_t>(bytes));
  }
  Set(kScratch, bytes);
  Add(pointer, kScratch);
}

void X86Assembler::PointAt(Gpr to, const Address& address) { lea(Reg64(to.number), At(address)); }

void X86Assembler::Multiply(Gpr to, const Address& factor, int number) {
  imul(Reg64(to.number), At(factor), number);
}

void X86Assembler::ShiftRight(Gpr reg, int bits) { shr(Reg64(reg.number), bits); }

void X86Assembler::Mask(Gpr reg, int mask) { and_(Reg64(reg.number), mask); }

void X86Assembler::Prefetch(const Address& address) { prefetcht0(At(address)); }

void X86Assembler::PrefetchAndAdvance(Gpr pointer, const Address& bytes) {
  Xbyak::Label again;
  Assign(kScratch, pointer);
  Add(pointer, bytes);
  L(again);
  prefetcht1(ptr[rax]);
  add(rax, 64);
  cmp(rax, Reg64(pointer.number));
  jb(again);
}

// Few calls find a larger number, so most only read the shared one.
void X86Assembler::RaiseAtomically(const Address& shared, const Address& own, bool is_signed) {
  Xbyak::Label again, done;
  mov(ecx, At(own));
  mov(eax, At(shared));
  L(again);
  cmp(ecx, eax);
  is_signed ? jle(done) : jbe(done);
  lock();
  cmpxchg(At(shared), ecx);
  jne(again);
  L(done);
}

void X86Assembler::Join(Xbyak::Label& label) {
  L(label);
  mask_count_ = 0;  // A jump may come with another mask.
}

void X86Assembler::If(Gpr reg, bool is_zero, Body body) {
  Xbyak::Label done;
  test(Reg64(reg.number), Reg64(reg.number));
  is_zero ? jnz(done, T_NEAR) : jz(done, T_NEAR);
  body();
  Join(done);
}

void X86Assembler::CountDown(const Scalar& counter, Body body) {
  Xbyak::Label again;
  Join(again);
  body();
  dec(*AsOperand(counter));
  jnz(again, T_NEAR);
}

void X86Assembler::WhileAtLeast(Gpr left, int chunk, Body body) {
  const Reg64 reg(left.number);
  Xbyak::Label again, done;
  sub(reg, chunk);
  jl(done, T_NEAR);
  Join(again);
  body();
  sub(reg, chunk);
  jge(again, T_NEAR);
  Join(done);
  add(reg, chunk);
}

}  // namespace quern::cpu_jit
