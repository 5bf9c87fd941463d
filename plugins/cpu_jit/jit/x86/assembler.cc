#include "plugins/cpu_jit/jit/x86/assembler.h"

#include <utility>

namespace quern::cpu_jit {

RegExp ToRegExp(const Address& address) {
  const RegExp start = Reg64(address.base.number) + address.displacement;
  if (address.index == Address::kNoIndex) return start;
  return start + Reg64(address.index.number) * address.scale;
}

Xbyak::Address At(const Address& address, int bits) {
  return Xbyak::AddressFrame(bits)[ToRegExp(address)];
}

Xbyak::Address BroadcastAt(const Address& address) { return Xbyak::util::ptr_b[ToRegExp(address)]; }

StatusOr<MachineCode> Assembler::Assemble(Isa isa, absl::FunctionRef<void(Assembler&)> body) {
  return X86Assembler::Assemble(isa, body, os::X86CallingConvention());
}

X86Assembler::X86Assembler(Isa isa, HeapAllocator* allocator)
    : CodeGenerator(16 << 10, Xbyak::AutoGrow, allocator),
      Assembler(isa, {.lanes = Lanes(isa),
                      .registers = VectorRegisters(isa),
                      .three_operands = isa.width != Width::k128,
                      .fma = isa.width != Width::k128,
                      .permutes_bytes = isa.width == Width::k512 && isa.Has(Isa::kVbmi),
                      .loads_float16 = isa.width != Width::k128}) {}

StatusOr<MachineCode> X86Assembler::Assemble(Isa isa, absl::FunctionRef<void(X86Assembler&)> body,
                                             os::CallingConvention convention) {
  Xbyak::ClearError();
  HeapAllocator allocator;
  X86Assembler a(isa, &allocator);
  const bool is_microsoft = convention == os::CallingConvention::kMicrosoft;
  const UnwindInfo unwind_info = a.EmitFunction(is_microsoft, body);

  while (a.getSize() % 64 != 0) a.int3();
  for (auto& [lanes, label] : a.constants_) {
    a.L(label);
    for (const uint32_t lane : lanes) a.dd(lane);
  }
  std::optional<size_t> unwind_info_at;
  if (is_microsoft) {
    unwind_info_at = a.getSize();
    for (const uint16_t word : unwind_info.Words()) a.dw(word);
  }
  a.ready();
  if (const int error = Xbyak::GetError(); error != 0) {
    return Error(QUERN_INTERNAL, "cannot generate a kernel: ", Xbyak::ConvertErrorToString(error));
  }
  return MachineCode{{a.getCode(), a.getCurr()}, unwind_info_at};
}

// Microsoft's convention brings the argument in rcx, and has the callee keep rsi, rdi and the low
// 128 bits of xmm6 to xmm15 as well. Its unwinder knows an epilog only as `lea rsp`, pops and
// `ret`. rbp points at the caller's rbp, so that a profiler can follow the frame pointers too.
UnwindInfo X86Assembler::EmitFunction(bool is_microsoft,
                                      absl::FunctionRef<void(X86Assembler&)> body) {
  std::vector<Reg64> saved = {rbp, rbx, r12, r13, r14, r15};
  if (is_microsoft) saved.insert(saved.end(), {rsi, rdi});
  const int saved_vectors = is_microsoft ? 10 : 0;
  const int pushed_bytes = 8 * (static_cast<int>(saved.size()) - 1);  // Below rbp.
  const int saved_bytes = pushed_bytes + 8 + 16 * saved_vectors;      // A multiple of 16.
  const auto slot = [&](int i) { return ptr[rbp - (saved_bytes - 16 * i)]; };

  UnwindInfo info;
  for (const Reg64& reg : saved) {
    push(reg);
    info.Pushed(getSize(), reg.getIdx());
  }
  sub(rsp, saved_bytes - pushed_bytes);
  info.Allocated(getSize(), saved_bytes - pushed_bytes);
  lea(rbp, ptr[rsp + saved_bytes]);
  info.SetFramePointer(getSize(), rbp.getIdx(), saved_bytes);
  for (int i = 0; i < saved_vectors; ++i) {
    has_vex() ? vmovups(slot(i), Xmm(6 + i)) : movups(slot(i), Xmm(6 + i));
    info.SavedVector(getSize(), 6 + i, 16 * i);
  }

  if (is_microsoft) mov(rdi, rcx);
  EmitInFrame([&] { EmitBody([&](Assembler& /*this*/) { body(*this); }); });

  for (int i = 0; i < saved_vectors; ++i) Move(Xmm(6 + i), slot(i));
  if (has_vex()) vzeroupper();
  lea(rsp, ptr[rbp - pushed_bytes]);
  for (size_t i = saved.size(); i-- > 0;) pop(saved[i]);
  ret();
  return info;
}

// The frame is taken a page at a time, and each is touched. Windows grows a stack only when the
// guard page just below it is touched, and on Linux a larger step could pass over the stack's end.
void X86Assembler::EmitInFrame(Body body) {
  constexpr int kPage = 4096;
  Xbyak::Label next_page, rest;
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
}

Xmm X86Assembler::V(int index) const {
  if (isa().width == Width::k512) return Xbyak::Zmm(index);
  return isa().width == Width::k256 ? Xbyak::Ymm(index) : Xmm(index);
}

Address X86Assembler::Reserve(int bytes) {
  return kStack + std::exchange(frame_bytes_, frame_bytes_ + (bytes + 63) / 64 * 64);
}

Xbyak::Address X86Assembler::Constant(const std::vector<uint32_t>& lanes) {
  return ptr[rip + constants_[lanes]];
}

void X86Assembler::SetTail(const Scalar& count) {
  if (!tail_) tail_ = Reserve(8);
  Assign(kScratch, count);
  Assign(*tail_, kScratch);
  if (isa().width != Width::k512) return;
  bzhi(eax, Constant(std::vector<uint32_t>(lanes(), ~0U)), eax);
  kmovw(k3, eax);
}

const Xbyak::Opmask& X86Assembler::MaskOf(int count) {
  if (IsTail(count)) return k3;
  if (std::exchange(mask_count_, count) != count) {
    kmovw(k1, Constant(std::vector<uint32_t>(lanes(), (1U << count) - 1)));
  }
  return k1;
}

// Without masks, each count that a tail may have gets a branch. They all go one way in a call.
void X86Assembler::ForEachTail(int count, absl::FunctionRef<void(int count)> body) {
  if (!IsTail(count)) return body(count);
  Xbyak::Label done;
  for (count = 1; count < lanes(); ++count) {
    Xbyak::Label more;
    cmp(At(*tail_, 32), count);
    jne(more);
    body(count);
    jmp(done, T_NEAR);
    L(more);
  }
  body(lanes());
  L(done);
}

void X86Assembler::Load(const Xmm& vector, const Address& address, int count) {
  if (isa().width == Width::k512 && count < lanes()) {
    return vmovups(vector | MaskOf(count) | T_z, At(address));
  }
  ForEachTail(count, [&](int exact) { LoadUnmasked(vector, address, exact); });
}

void X86Assembler::Store(const Address& address, const Xmm& vector, int count) {
  if (isa().width == Width::k512 && count < lanes()) {
    // A masked store takes a whole vector's turn at the cache, and two if it crosses a line.
    return count == 1 ? vmovss(At(address), Xmm(vector.getIdx()))
                      : vmovups(At(address) | MaskOf(count), vector);
  }
  ForEachTail(count, [&](int exact) { StoreUnmasked(address, vector, exact); });
}

void X86Assembler::LoadUnmasked(const Xmm& vector, const Address& address, int count) {
  const Xmm low(vector.getIdx());
  if (count == lanes()) {
    Move(vector, At(address));
  } else if (count <= 4) {
    LoadUpToFour(low, address, count);
  } else {
    // vmaskmovps would need a register for its mask, and is slow on some processors.
    const Xbyak::Ymm both(vector.getIdx());
    LoadUpToFour(low, address + 16, count - 4);
    vinsertf128(both, both, low, 1);
    vinsertf128(both, both, At(address), 0);
  }
}

void X86Assembler::StoreUnmasked(const Address& address, const Xmm& vector, int count) {
  const Xmm low(vector.getIdx());
  if (count == lanes()) {
    has_vex() ? vmovups(At(address), vector) : movups(At(address), vector);
  } else if (count <= 4) {
    StoreUpToFour(address, low, count);
  } else {
    const Xbyak::Ymm both(vector.getIdx());
    vmovups(At(address), low);
    vperm2f128(both, both, both, 1);
    StoreUpToFour(address + 16, low, count - 4);
    vperm2f128(both, both, both, 1);
  }
}

void X86Assembler::LoadUpToFour(const Xmm& vector, const Address& address, int count) {
  if (count == 4) return Move(vector, At(address));
  if (count == 1) return has_vex() ? vmovss(vector, At(address)) : movss(vector, At(address));
  has_vex() ? vmovq(vector, At(address)) : movq(vector, At(address));
  if (count == 2) return;
  has_vex() ? vpinsrd(vector, vector, At(address + 8), 2) : pinsrd(vector, At(address + 8), 2);
}

void X86Assembler::StoreUpToFour(const Address& address, const Xmm& vector, int count) {
  if (count == 4) return vmovups(At(address), vector);
  if (count == 1) return has_vex() ? vmovss(At(address), vector) : movss(At(address), vector);
  has_vex() ? vmovq(At(address), vector) : movq(At(address), vector);
  if (count == 2) return;
  has_vex() ? vpextrd(At(address + 8), vector, 2) : pextrd(At(address + 8), vector, 2);
}

void X86Assembler::LoadBytes(const Xmm& vector, const Address& address, int count, bool is_signed) {
  const auto extend = [&](const Xmm& to, const Xbyak::Operand& bytes) {
    if (is_signed) return has_vex() ? vpmovsxbd(to, bytes) : pmovsxbd(to, bytes);
    has_vex() ? vpmovzxbd(to, bytes) : pmovzxbd(to, bytes);
  };
  if (count == lanes()) return extend(vector, At(address));
  if (width() == Width::k512) return extend(vector | MaskOf(count) | T_z, At(address));
  const Xmm low(vector.getIdx());
  Zero(low);
  ForEachTail(count, [&](int exact) {
    for (int i = 0; i < exact; ++i) {
      has_vex() ? vpinsrb(low, low, At(address + i), i) : pinsrb(low, At(address + i), i);
    }
  });
  extend(vector, low);
}

void X86Assembler::StoreBytes(const Address& address, const Xmm& vector, int count) {
  const Xmm low(vector.getIdx());
  if (count == vector_bytes()) return Store(address, vector, lanes());
  if (count == 32) return vmovups(At(address), Xbyak::Ymm(vector.getIdx()));
  if (count >= lanes()) return StoreUpToFour(address, low, count / 4);
  if (width() == Width::k512) return vmovdqu8(At(address) | MaskOf(count), low);
  ForEachTail(count, [&](int exact) {
    if (exact >= 4) StoreUpToFour(address, low, exact / 4);
    for (int i = exact / 4 * 4; i < exact; ++i) {
      has_vex() ? vpextrb(At(address + i), low, i) : pextrb(At(address + i), low, i);
    }
  });
}

void X86Assembler::Broadcast(const Xmm& vector, const Address& address) {
  if (has_vex()) return vbroadcastss(vector, At(address));
  movss(vector, At(address));
  shufps(vector, vector, 0);
}

void X86Assembler::Move(const Xmm& to, const Xbyak::Operand& from) {
  has_vex() ? vmovups(to, from) : movups(to, from);
}

void X86Assembler::Zero(const Xmm& vector) {
  has_vex() ? vxorps(vector, vector, vector) : xorps(vector, vector);
}

}  // namespace quern::cpu_jit
