#include "plugins/cpu_jit/jit/x86/assembler.h"

#include <utility>

namespace quern::cpu_jit {

Assembler::Assembler(Isa isa, HeapAllocator* allocator)
    : CodeGenerator(16 << 10, Xbyak::AutoGrow, allocator),
      Encoder({.lanes = Lanes(isa),
               .registers = VectorRegisters(isa),
               .three_operands = isa.width != Width::k128,
               .fma = isa.width != Width::k128,
               .permutes_bytes = isa.width == Width::k512 && isa.Has(Isa::kVbmi)}),
      isa_(isa) {}

StatusOr<std::vector<uint8_t>> Assembler::Assemble(Isa isa,
                                                   absl::FunctionRef<void(Assembler&)> body,
                                                   os::CallingConvention convention) {
  Xbyak::ClearError();
  HeapAllocator allocator;
  Assembler a(isa, &allocator);
  a.EmitFunction(convention, body);

  while (a.getSize() % 64 != 0) a.int3();
  for (auto& [lanes, label] : a.constants_) {
    a.L(label);
    for (const uint32_t lane : lanes) a.dd(lane);
  }
  a.ready();
  if (const int error = Xbyak::GetError(); error != 0) {
    return Error(error == Xbyak::ERR_CANT_ALLOC ? QUERN_OUT_OF_MEMORY : QUERN_INTERNAL,
                 "cannot generate a kernel: ", Xbyak::ConvertErrorToString(error));
  }
  return std::vector(a.getCode(), a.getCurr());
}

// Microsoft's convention brings the argument in rcx, and has the callee keep rsi, rdi and the low
// 128 bits of xmm6 to xmm15 as well.
void Assembler::EmitFunction(os::CallingConvention convention,
                             absl::FunctionRef<void(Assembler&)> body) {
  const bool is_microsoft = convention == os::CallingConvention::kMicrosoft;
  std::vector<Reg64> saved = {rbx, r12, r13, r14, r15, rbp};
  if (is_microsoft) saved.insert(saved.end(), {rsi, rdi});
  const int saved_vectors = is_microsoft ? 10 : 0;

  for (const Reg64& reg : saved) push(reg);
  if (is_microsoft) mov(rdi, rcx);
  EmitInFrame([&] {
    const RegExp slots = Reserve(16 * saved_vectors);
    for (int i = 0; i < saved_vectors; ++i) {
      const Xbyak::Address slot = ptr[slots + 16 * i];
      has_vex() ? vmovups(slot, Xmm(6 + i)) : movups(slot, Xmm(6 + i));
    }
    body(*this);
    if (before_return_) before_return_();
    for (int i = 0; i < saved_vectors; ++i) Move(Xmm(6 + i), ptr[slots + 16 * i]);
  });
  if (has_vex()) vzeroupper();
  for (size_t i = saved.size(); i-- > 0;) pop(saved[i]);
  ret();
}

// The frame is taken a page at a time, and each is touched. Windows grows a stack only when the
// guard page just below it is touched, and on Linux a larger step could pass over the stack's end.
void Assembler::EmitInFrame(Body body) {
  constexpr int kPage = 4096;
  Xbyak::Label next_page, rest;
  mov(rbp, rsp);
  and_(rsp, -64);
  mov(eax, 0);  // The frame's size, which is not known yet.
  const size_t frame_size_at = getSize() - 4;
  L(next_page);
  cmp(eax, kPage);
  jb(rest);
  sub(rsp, kPage);
  mov(dword[rsp], eax);
  sub(eax, kPage);
  jmp(next_page);
  L(rest);
  sub(rsp, rax);

  body();
  rewrite(frame_size_at, frame_bytes_, 4);
  mov(rsp, rbp);
}

Xmm Assembler::V(int index) const {
  if (isa_.width == Width::k512) return Xbyak::Zmm(index);
  return isa_.width == Width::k256 ? Xbyak::Ymm(index) : Xmm(index);
}

RegExp Assembler::Reserve(int bytes) {
  return rsp + std::exchange(frame_bytes_, frame_bytes_ + (bytes + 63) / 64 * 64);
}

Xbyak::Address Assembler::Constant(const std::vector<uint32_t>& lanes) {
  return ptr[rip + constants_[lanes]];
}

void Assembler::SetTail(const Xbyak::Operand& count) {
  if (!tail_) tail_ = Reserve(8);
  mov(rax, count);
  mov(qword[*tail_], rax);
  if (isa_.width != Width::k512) return;
  bzhi(eax, Constant(std::vector<uint32_t>(lanes(), ~0U)), eax);
  kmovw(k3, eax);
}

const Xbyak::Opmask& Assembler::MaskOf(int count) {
  if (IsTail(count)) return k3;
  if (std::exchange(mask_count_, count) != count) {
    kmovw(k1, Constant(std::vector<uint32_t>(lanes(), (1U << count) - 1)));
  }
  return k1;
}

// Without masks, each count that a tail may have gets a branch. They all go one way in a call.
void Assembler::ForEachTail(int count, absl::FunctionRef<void(int count)> body) {
  if (!IsTail(count)) return body(count);
  Xbyak::Label done;
  for (count = 1; count < lanes(); ++count) {
    Xbyak::Label more;
    cmp(dword[*tail_], count);
    jne(more);
    body(count);
    jmp(done, T_NEAR);
    L(more);
  }
  body(lanes());
  L(done);
}

void Assembler::Load(const Xmm& vector, const RegExp& address, int count) {
  if (isa_.width == Width::k512 && count < lanes()) {
    return vmovups(vector | MaskOf(count) | T_z, ptr[address]);
  }
  ForEachTail(count, [&](int exact) { LoadUnmasked(vector, address, exact); });
}

void Assembler::Store(const RegExp& address, const Xmm& vector, int count) {
  if (isa_.width == Width::k512 && count < lanes()) {
    // A masked store takes a whole vector's turn at the cache, and two if it crosses a line.
    return count == 1 ? vmovss(ptr[address], Xmm(vector.getIdx()))
                      : vmovups(ptr[address] | MaskOf(count), vector);
  }
  ForEachTail(count, [&](int exact) { StoreUnmasked(address, vector, exact); });
}

void Assembler::LoadUnmasked(const Xmm& vector, const RegExp& address, int count) {
  const Xmm low(vector.getIdx());
  if (count == lanes()) {
    Move(vector, ptr[address]);
  } else if (count <= 4) {
    LoadUpToFour(low, address, count);
  } else {
    // vmaskmovps would need a register for its mask, and is slow on some processors.
    const Xbyak::Ymm both(vector.getIdx());
    LoadUpToFour(low, address + 16, count - 4);
    vinsertf128(both, both, low, 1);
    vinsertf128(both, both, ptr[address], 0);
  }
}

void Assembler::StoreUnmasked(const RegExp& address, const Xmm& vector, int count) {
  const Xmm low(vector.getIdx());
  if (count == lanes()) {
    has_vex() ? vmovups(ptr[address], vector) : movups(ptr[address], vector);
  } else if (count <= 4) {
    StoreUpToFour(address, low, count);
  } else {
    const Xbyak::Ymm both(vector.getIdx());
    vmovups(ptr[address], low);
    vperm2f128(both, both, both, 1);
    StoreUpToFour(address + 16, low, count - 4);
    vperm2f128(both, both, both, 1);
  }
}

void Assembler::LoadUpToFour(const Xmm& vector, const RegExp& address, int count) {
  if (count == 4) return Move(vector, ptr[address]);
  if (count == 1) return has_vex() ? vmovss(vector, ptr[address]) : movss(vector, ptr[address]);
  has_vex() ? vmovq(vector, ptr[address]) : movq(vector, ptr[address]);
  if (count == 2) return;
  has_vex() ? vpinsrd(vector, vector, ptr[address + 8], 2) : pinsrd(vector, ptr[address + 8], 2);
}

void Assembler::StoreUpToFour(const RegExp& address, const Xmm& vector, int count) {
  if (count == 4) return vmovups(ptr[address], vector);
  if (count == 1) return has_vex() ? vmovss(ptr[address], vector) : movss(ptr[address], vector);
  has_vex() ? vmovq(ptr[address], vector) : movq(ptr[address], vector);
  if (count == 2) return;
  has_vex() ? vpextrd(ptr[address + 8], vector, 2) : pextrd(ptr[address + 8], vector, 2);
}

void Assembler::LoadBytes(const Xmm& vector, const RegExp& address, int count, bool is_signed) {
  const auto extend = [&](const Xmm& to, const Xbyak::Operand& bytes) {
    if (is_signed) return has_vex() ? vpmovsxbd(to, bytes) : pmovsxbd(to, bytes);
    has_vex() ? vpmovzxbd(to, bytes) : pmovzxbd(to, bytes);
  };
  if (count == lanes()) return extend(vector, ptr[address]);
  if (width() == Width::k512) return extend(vector | MaskOf(count) | T_z, ptr[address]);
  const Xmm low(vector.getIdx());
  Zero(low);
  ForEachTail(count, [&](int exact) {
    for (int i = 0; i < exact; ++i) {
      has_vex() ? vpinsrb(low, low, ptr[address + i], i) : pinsrb(low, ptr[address + i], i);
    }
  });
  extend(vector, low);
}

void Assembler::StoreBytes(const RegExp& address, const Xmm& vector, int count) {
  const Xmm low(vector.getIdx());
  if (count == vector_bytes()) return Store(address, vector, lanes());
  if (count == 32) return vmovups(ptr[address], Xbyak::Ymm(vector.getIdx()));
  if (count >= lanes()) return StoreUpToFour(address, low, count / 4);
  if (width() == Width::k512) return vmovdqu8(ptr[address] | MaskOf(count), low);
  ForEachTail(count, [&](int exact) {
    if (exact >= 4) StoreUpToFour(address, low, exact / 4);
    for (int i = exact / 4 * 4; i < exact; ++i) {
      has_vex() ? vpextrb(ptr[address + i], low, i) : pextrb(ptr[address + i], low, i);
    }
  });
}

void Assembler::Broadcast(const Xmm& vector, const RegExp& address) {
  if (has_vex()) return vbroadcastss(vector, ptr[address]);
  movss(vector, ptr[address]);
  shufps(vector, vector, 0);
}

void Assembler::Move(const Xmm& to, const Xbyak::Operand& from) {
  has_vex() ? vmovups(to, from) : movups(to, from);
}

void Assembler::Zero(const Xmm& vector) {
  has_vex() ? vxorps(vector, vector, vector) : xorps(vector, vector);
}

void Assembler::Advance(const Xbyak::Operand& pointer, int64_t bytes) {
  if (bytes == 0) return;
  if (bytes == static_cast<int32_t>(bytes)) return add(pointer, static_cast<uint32_t>(bytes));
  mov(rax, bytes);
  add(pointer, rax);
}

void Assembler::Join(Xbyak::Label& label) {
  L(label);
  mask_count_ = 0;  // A jump may come with another mask.
}

void Assembler::CountDown(const Xbyak::Operand& counter, Body body) {
  Xbyak::Label again;
  Join(again);
  body();
  dec(counter);
  jnz(again, T_NEAR);
}

void Assembler::Repeat(const Xbyak::Operand& counter, int64_t times, Body body) {
  if (times == 1) body();
  if (times <= 1) return;
  mov(counter, times);
  CountDown(counter, body);
}

void Assembler::InChunks(const Xbyak::Operand& counter, int64_t total, int chunk,
                         absl::FunctionRef<void(int count)> body) {
  Repeat(counter, total / chunk, [&] { body(chunk); });
  if (total % chunk != 0) body(static_cast<int>(total % chunk));
}

void Assembler::WhileAtLeast(const Reg64& left, int chunk, Body body) {
  Xbyak::Label again, done;
  sub(left, chunk);
  jl(done, T_NEAR);
  Join(again);
  body();
  sub(left, chunk);
  jge(again, T_NEAR);
  Join(done);
  add(left, chunk);
}

void Assembler::InVectors(const Reg64& left, int chunk, absl::FunctionRef<void(int count)> body) {
  for (const int count : {chunk, lanes()}) WhileAtLeast(left, count, [&] { body(count); });
  Xbyak::Label done;
  test(left, left);
  jz(done, T_NEAR);
  SetTail(left);
  body(tail());
  Join(done);
}

}  // namespace quern::cpu_jit
