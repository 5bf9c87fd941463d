// The assembler as an Encoder: each instruction of a block in SSE4.2, AVX2 or AVX-512.

#include <algorithm>

#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {
namespace {

using Kind = Location::Kind;
using Xbyak::Operand;

// Xbyak has a type for each kind of operand.
void WithOperand(X86Assembler& a, const Location& location,
                 absl::FunctionRef<void(const Operand&)> use) {
  if (location.kind == Kind::kRegister) return use(a.V(location.reg));
  if (location.kind == Kind::kConstant) return use(a.Constant(*location.constant));
  use(location.kind == Kind::kBroadcast ? BroadcastAt(location.address) : At(location.address));
}

void EncodeSwap(X86Assembler& a, const Xmm& d, const Xmm& x, int distance) {
  const uint8_t order = distance == 1 || distance == 4 ? 0b10'11'00'01 : 0b01'00'11'10;
  if (distance < 4) return a.has_vex() ? a.vshufps(d, x, x, order) : a.shufps(d, d, order);
  if (a.width() == Width::k256) {
    const Xbyak::Ymm source(x.getIdx());
    return a.vperm2f128(Xbyak::Ymm(d.getIdx()), source, source, 1);
  }
  const Xbyak::Zmm source(x.getIdx());
  a.vshuff32x4(Xbyak::Zmm(d.getIdx()), source, source, order);
}

// d = x op y. Without VEX, d is x.
void Encode(X86Assembler& a, Opcode opcode, const Xmm& d, const Xmm& x, const Operand& y,
            uint8_t imm) {
  const bool vex = a.has_vex();
  const bool evex = a.width() == Width::k512;
  // clang-format off
  switch (opcode) {
    case Opcode::kAdd:        return vex ? a.vaddps(d, x, y) : a.addps(d, y);
    case Opcode::kMul:        return vex ? a.vmulps(d, x, y) : a.mulps(d, y);
    case Opcode::kAnd:        return vex ? a.vandps(d, x, y) : a.andps(d, y);
    case Opcode::kOr:         return vex ? a.vorps(d, x, y) : a.orps(d, y);
    case Opcode::kXor:        return vex ? a.vxorps(d, x, y) : a.xorps(d, y);
    case Opcode::kAddInt:     return vex ? a.vpaddd(d, x, y) : a.paddd(d, y);
    case Opcode::kSub:        return vex ? a.vsubps(d, x, y) : a.subps(d, y);
    case Opcode::kDiv:        return vex ? a.vdivps(d, x, y) : a.divps(d, y);
    case Opcode::kMinNumber:
    case Opcode::kMin:        return vex ? a.vminps(d, x, y) : a.minps(d, y);
    case Opcode::kMaxNumber:
    case Opcode::kMax:        return vex ? a.vmaxps(d, x, y) : a.maxps(d, y);
    case Opcode::kSubInt:     return vex ? a.vpsubd(d, x, y) : a.psubd(d, y);
    case Opcode::kSqrt:       return vex ? a.vsqrtps(d, x) : a.sqrtps(d, x);
    case Opcode::kToFloat:    return vex ? a.vcvtdq2ps(d, x) : a.cvtdq2ps(d, x);
    case Opcode::kShiftLeft:  return vex ? a.vpslld(d, x, imm) : a.pslld(d, imm);
    case Opcode::kShiftRight: return vex ? a.vpsrld(d, x, imm) : a.psrld(d, imm);
    case Opcode::kShiftWordsRight: return vex ? a.vpsrlw(d, x, imm) : a.psrlw(d, imm);
    case Opcode::kMulInt:       return vex ? a.vpmulld(d, x, y) : a.pmulld(d, y);
    case Opcode::kMaxInt:       return vex ? a.vpmaxsd(d, x, y) : a.pmaxsd(d, y);
    case Opcode::kMaxUnsigned:  return vex ? a.vpmaxud(d, x, y) : a.pmaxud(d, y);
    case Opcode::kToInt:        return vex ? a.vcvtps2dq(d, x) : a.cvtps2dq(d, x);
    case Opcode::kPackToWords:  return vex ? a.vpackssdw(d, x, y) : a.packssdw(d, y);
    case Opcode::kPackToInt8:   return vex ? a.vpacksswb(d, x, y) : a.packsswb(d, y);
    case Opcode::kPackToUint8:  return vex ? a.vpackuswb(d, x, y) : a.packuswb(d, y);
    case Opcode::kPackToBfloat16:    return a.vcvtne2ps2bf16(d, x, y);
    case Opcode::kAddWordsSaturated: return vex ? a.vpaddsw(d, x, y) : a.paddsw(d, y);
    case Opcode::kAddBytesSaturated: return vex ? a.vpaddusb(d, x, y) : a.paddusb(d, y);
    case Opcode::kShuffleBytes:      return vex ? a.vpshufb(d, x, y) : a.pshufb(d, y);
    case Opcode::kPermuteBytes:      return a.vpermb(d, x, y);
    case Opcode::kShiftLanesDown:    return a.psrldq(d, 4 * imm);
    case Opcode::kPermute:    return a.vpermd(Xbyak::Ymm(d.getIdx(), d.getKind(), d.getBit()),
                                              Xbyak::Ymm(x.getIdx(), x.getKind(), x.getBit()), y);
    case Opcode::kSwap:       return EncodeSwap(a, d, x, imm);
    // clang-format on
    case Opcode::kRound:
      if (evex) return a.vrndscaleps(d, x, imm);
      return vex ? a.vroundps(d, x, imm) : a.roundps(d, x, imm);
    case Opcode::kSignsOfBytes:
      a.vpmovb2m(a.k2, x);
      return a.vpmovm2b(d, a.k2);
    case Opcode::kCompare:
      if (!evex) return vex ? a.vcmpps(d, x, y, imm) : a.cmpps(d, y, imm);
      a.vcmpps(a.k2, x, y, imm);
      return a.vpmovm2d(d, a.k2);
    case Opcode::kFma:
    case Opcode::kStore:
    case Opcode::kStoreBytes:
    case Opcode::kKeep:
    case Opcode::kAdvance:
      return;
  }
}

}  // namespace

bool X86Assembler::TakesOperand(const Location& memory) const {
  if (memory.element != Location::Element::k32Bits) return false;
  // Without VEX, an operand in memory must be aligned.
  if (memory.kind == Kind::kMemory) return memory.count == lanes() && has_vex();
  return memory.kind != Kind::kBroadcast || isa().width == Width::k512;
}

void X86Assembler::EncodeMove(int reg, const Location& from) {
  if (from.kind == Kind::kRegister) return Move(V(reg), V(from.reg));
  if (from.element == Location::Element::kFloat16) {
    return vcvtph2ps(V(reg), At(from.address));
  }
  if (from.element == Location::Element::kUint16) {
    const Xbyak::Address words = At(from.address);
    return has_vex() ? vpmovzxwd(V(reg), words) : pmovzxwd(V(reg), words);
  }
  if (from.element != Location::Element::k32Bits) {
    const bool is_signed = from.element == Location::Element::kInt8;
    if (from.kind == Kind::kMemory) {
      return LoadBytes(V(reg), from.address, from.count, is_signed);
    }
    LoadBytes(V(reg), from.address, 1, is_signed);
    return has_vex() ? vbroadcastss(V(reg), Xmm(reg)) : shufps(V(reg), V(reg), 0);
  }
  if (from.kind == Kind::kBroadcast) return Broadcast(V(reg), from.address);
  if (from.kind != Kind::kConstant) return Load(V(reg), from.address, from.count);
  if (std::ranges::max(*from.constant) == 0) return Zero(V(reg));
  Move(V(reg), Constant(*from.constant));
}

void X86Assembler::EncodeStore(const Address& to, int reg, int count) { Store(to, V(reg), count); }

void X86Assembler::EncodeStoreBytes(const Address& to, int reg, int count) {
  StoreBytes(to, V(reg), count);
}

void X86Assembler::EncodeOperation(Opcode opcode, int result, int x, const Location& y,
                                   int immediate) {
  WithOperand(*this, y, [&](const Operand& operand) {
    Encode(*this, opcode, V(result), V(x), operand, immediate);
  });
}

// The digits say which operands are multiplied, and which is added. Only the third can be in
// memory.
void X86Assembler::EncodeFma(int result, int x, const Location& y, const Location& z) {
  const Xmm d = V(result);
  if (z.reg == result) {
    WithOperand(*this, y, [&](const Operand& factor) { vfmadd231ps(d, V(x), factor); });
  } else if (y.kind != Kind::kRegister) {
    WithOperand(*this, y, [&](const Operand& factor) { vfmadd132ps(d, V(z.reg), factor); });
  } else {
    WithOperand(*this, z, [&](const Operand& addend) { vfmadd213ps(d, V(y.reg), addend); });
  }
}

}  // namespace quern::cpu_jit
