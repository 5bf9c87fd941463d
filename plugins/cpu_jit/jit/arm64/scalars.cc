// The assembler's general registers, and its control flow.

#include <bit>
#include <cstdlib>

#include "plugins/cpu_jit/jit/arm64/assembler.h"

namespace quern::cpu_jit {

// An addition takes twelve bits, as they are or shifted by as many.
void Arm64Assembler::AddNumber(const a64::Gp& to, const a64::Gp& from, int64_t number) {
  const int64_t size = std::abs(number);
  if (size >= 1 << 24) {
    mov(kNumber, number);
    add(to, from, kNumber);
    return;
  }
  a64::Gp source = from;
  for (const int64_t part : {size & ~0xFFF, size & 0xFFF}) {
    if (part == 0) continue;
    number < 0 ? sub(to, source, part) : add(to, source, part);
    source = to;
  }
  if (source != to) mov(to, source);
}

a64::Gp Arm64Assembler::InRegister(const Scalar& scalar) {
  if (scalar.is_register) return X(scalar.address.base);
  ldr(X(kValue), At(scalar.address, 8));
  return X(kValue);
}

// `change` must leave kPointer alone.
void Arm64Assembler::Update(const Scalar& scalar, absl::FunctionRef<void(const a64::Gp&)> change) {
  if (scalar.is_register) return change(X(scalar.address.base));
  const a64::Mem place = At(scalar.address, 8);
  ldr(X(kValue), place);
  change(X(kValue));
  str(X(kValue), place);
}

void Arm64Assembler::Assign(const Scalar& to, const Scalar& from) {
  if (!to.is_register) {
    str(X(from.address.base), At(to.address, 8));
  } else if (from.is_register) {
    mov(X(to.address.base), X(from.address.base));
  } else {
    ldr(X(to.address.base), At(from.address, 8));
  }
}

void Arm64Assembler::Add(const Scalar& to, const Scalar& amount) {
  const a64::Gp addend = InRegister(amount);
  Update(to, [&](const a64::Gp& reg) { add(reg, reg, addend); });
}

void Arm64Assembler::Set(const Scalar& to, int64_t number) {
  mov(X(to.is_register ? to.address.base : kValue), number);
  if (!to.is_register) Assign(to, kValue);
}

void Arm64Assembler::Advance(const Scalar& pointer, int64_t bytes) {
  if (bytes != 0) Update(pointer, [&](const a64::Gp& reg) { AddNumber(reg, reg, bytes); });
}

void Arm64Assembler::PointAt(Gpr to, const Address& address) {
  if (address.index == Address::kNoIndex) {
    return AddNumber(X(to), X(address.base), address.displacement);
  }
  const int shift = std::countr_zero(static_cast<unsigned>(address.scale));
  add(X(to), X(address.base), X(address.index), a64::lsl(shift));
  AddNumber(X(to), X(to), address.displacement);
}

void Arm64Assembler::Multiply(Gpr to, const Address& factor, int number) {
  Assign(to, factor);
  if (number == 1) return;
  mov(kNumber, number);
  mul(X(to), X(to), kNumber);
}

void Arm64Assembler::ShiftRight(Gpr reg, int bits) { lsr(X(reg), X(reg), bits); }

void Arm64Assembler::Mask(Gpr reg, int mask) {
  mask == 0 ? mov(X(reg), 0) : and_(X(reg), X(reg), int64_t{mask});
}

// PRFM PLDL1KEEP, which asmjit lacks, with a displacement in units of eight bytes.
void Arm64Assembler::Prefetch(const Address& address) {
  const bool reaches = address.index == Address::kNoIndex && address.displacement >= 0 &&
                       address.displacement < 8 * 4096;
  const uint32_t base = (reaches ? X(address.base) : Pointer(address)).id();
  const auto units = static_cast<uint32_t>(reaches ? address.displacement / 8 : 0);
  embedUInt32(0xF980'0000 | units << 10 | base << 5);
}

// Few calls find a larger number, so most only read the shared one.
void Arm64Assembler::RaiseAtomically(const Address& shared, const Address& own, bool is_signed) {
  const a64::GpW mine = X(G(0)).w(), theirs = X(kScratch).w();
  const asmjit::Label again = newLabel(), done = newLabel();
  ldr(mine, At(own, 4));
  const a64::Mem place = a64::ptr(Pointer(shared));
  bind(again);
  ldxr(theirs, place);
  cmp(mine, theirs);
  is_signed ? b_le(done) : b_ls(done);
  stxr(theirs, mine, place);
  cbnz(theirs, again);
  bind(done);
}

void Arm64Assembler::If(Gpr reg, bool is_zero, Body body) {
  const asmjit::Label done = newLabel();
  is_zero ? cbnz(X(reg), done) : cbz(X(reg), done);
  body();
  bind(done);
}

void Arm64Assembler::CountDown(const Scalar& counter, Body body) {
  const asmjit::Label again = newLabel();
  bind(again);
  body();
  Update(counter, [&](const a64::Gp& reg) { subs(reg, reg, 1); });
  b_ne(again);
}

void Arm64Assembler::WhileAtLeast(Gpr left, int chunk, Body body) {
  const asmjit::Label again = newLabel(), done = newLabel();
  subs(X(left), X(left), chunk);
  b_lt(done);
  bind(again);
  body();
  subs(X(left), X(left), chunk);
  b_ge(again);
  bind(done);
  add(X(left), X(left), chunk);
}

}  // namespace quern::cpu_jit
