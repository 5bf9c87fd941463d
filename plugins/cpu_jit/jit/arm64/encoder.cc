// The assembler as an Encoder: each instruction of a block in NEON.

#include <utility>

#include "plugins/cpu_jit/jit/arm64/assembler.h"

namespace quern::cpu_jit {
namespace {

using Element = Location::Element;
using Kind = Location::Kind;
using a64::v;
using a64::VecV;

// Narrows `low` and then `high` into d, given the instruction for each half.
void Pack(Arm64Assembler& a, const VecV& d, const VecV& low, const VecV& high,
          absl::FunctionRef<void(const VecV& from)> lower,
          absl::FunctionRef<void(const VecV& from)> upper) {
  const bool would_be_lost = d == high;
  lower(would_be_lost ? high : low);
  if (low == high) {
    a.dup(d.d2(), d.d(0));
    return;
  }
  upper(would_be_lost ? low : high);
  if (would_be_lost) a.ext(d.b16(), d.b16(), d.b16(), 8);
}

void Compare(Arm64Assembler& a, const VecV& d, const VecV& x, const VecV& y, int predicate) {
  if (predicate == kLess) {
    a.fcmgt(d.s4(), y.s4(), x.s4());
  } else if (predicate == kLessOrEqual) {
    a.fcmge(d.s4(), y.s4(), x.s4());
  } else if (predicate == kUnordered && x != y) {
    a.fmax(d.s4(), x.s4(), y.s4());
    a.fcmeq(d.s4(), d.s4(), d.s4());
  } else {
    a.fcmeq(d.s4(), x.s4(), y.s4());
  }
  if (predicate == kUnordered || predicate == kNotEqual) a.mvn(d.b16(), d.b16());
}

// d = x op y.
void Encode(Arm64Assembler& a, Opcode opcode, const VecV& d, const VecV& x, const VecV& y,
            int imm) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAdd:               a.fadd(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMul:               a.fmul(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kAnd:               a.and_(d.b16(), x.b16(), y.b16()); break;
    case Opcode::kOr:                a.orr(d.b16(), x.b16(), y.b16()); break;
    case Opcode::kXor:               a.eor(d.b16(), x.b16(), y.b16()); break;
    case Opcode::kMulInt:            a.mul(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMaxInt:            a.smax(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMaxUnsigned:       a.umax(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kAddWordsSaturated: a.sqadd(d.h8(), x.h8(), y.h8()); break;
    case Opcode::kAddBytesSaturated: a.uqadd(d.b16(), x.b16(), y.b16()); break;
    case Opcode::kAddInt:            a.add(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kSub:               a.fsub(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kDiv:               a.fdiv(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMin:               a.fmin(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMax:               a.fmax(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMinNumber:         a.fminnm(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kMaxNumber:         a.fmaxnm(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kCompare:           Compare(a, d, x, y, imm); break;
    case Opcode::kSubInt:            a.sub(d.s4(), x.s4(), y.s4()); break;
    case Opcode::kShuffleBytes:      a.tbl(d.b16(), x.b16(), y.b16()); break;
    case Opcode::kSqrt:              a.fsqrt(d.s4(), x.s4()); break;
    case Opcode::kToFloat:           a.scvtf(d.s4(), x.s4()); break;
    case Opcode::kToInt:             a.fcvtns(d.s4(), x.s4()); break;
    case Opcode::kShiftLeft:         a.shl(d.s4(), x.s4(), imm); break;
    case Opcode::kShiftRight:        a.ushr(d.s4(), x.s4(), imm); break;
    case Opcode::kShiftWordsRight:   a.ushr(d.h8(), x.h8(), imm); break;
    case Opcode::kShiftLanesDown:    a.ext(d.b16(), x.b16(), x.b16(), 4 * imm); break;
    // clang-format on
    case Opcode::kSwap:
      imm == 1 ? a.rev64(d.s4(), x.s4()) : a.ext(d.b16(), x.b16(), x.b16(), 8);
      break;
    case Opcode::kRound:
      imm == kToNearest ? a.frintn(d.s4(), x.s4())
      : imm == kDown    ? a.frintm(d.s4(), x.s4())
                        : a.frintp(d.s4(), x.s4());
      break;
    case Opcode::kPackToWords:
      return Pack(
          a, d, x, y, [&](const VecV& from) { a.sqxtn(d.h4(), from.s4()); },
          [&](const VecV& from) { a.sqxtn2(d.h8(), from.s4()); });
    case Opcode::kPackToInt8:
      return Pack(
          a, d, x, y, [&](const VecV& from) { a.sqxtn(d.b8(), from.h8()); },
          [&](const VecV& from) { a.sqxtn2(d.b16(), from.h8()); });
    case Opcode::kPackToUint8:
      return Pack(
          a, d, x, y, [&](const VecV& from) { a.sqxtun(d.b8(), from.h8()); },
          [&](const VecV& from) { a.sqxtun2(d.b16(), from.h8()); });
    case Opcode::kPackToBfloat16:
      return Pack(
          a, d, y, x, [&](const VecV& from) { a.bfcvtn(d.h4(), from.s4()); },
          [&](const VecV& from) { a.bfcvtn2(d.h8(), from.s4()); });
    case Opcode::kPermute:
    case Opcode::kPermuteBytes:
    case Opcode::kSignsOfBytes:
    case Opcode::kFma:
    case Opcode::kStore:
    case Opcode::kStoreBytes:
    case Opcode::kKeep:
    case Opcode::kAdvance:
      a.reportError(asmjit::kErrorInvalidInstruction);
  }
}

// From a vector's first elements to its lanes.
void Widen(Arm64Assembler& a, const VecV& x, Element element) {
  if (element == Element::kInt8) {
    a.sshll(x.h8(), x.b8(), 0);
    a.sshll(x.s4(), x.h4(), 0);
  }
  if (element == Element::kUint8) a.ushll(x.h8(), x.b8(), 0);
  if (element == Element::kUint8 || element == Element::kUint16) a.ushll(x.s4(), x.h4(), 0);
  if (element == Element::kFloat16) a.fcvtl(x.s4(), x.h4());
}

int SizeOf(Element element) {
  if (element == Element::k32Bits) return 4;
  return element == Element::kInt8 || element == Element::kUint8 ? 1 : 2;
}

}  // namespace

void Arm64Assembler::EncodeMove(int reg, const Location& from) {
  InBlock([&] {
    if (from.kind == Kind::kRegister) {
      mov(v(reg).b16(), v(from.reg).b16());
    } else if (from.kind == Kind::kConstant) {
      LoadConstant(reg, *from.constant);
    } else if (from.kind == Kind::kBroadcast) {
      ld1r(from.element == Element::k32Bits ? v(reg).s4() : v(reg).b16(),
           a64::ptr(Pointer(from.address)));
    } else {
      LoadElements(reg, from.address, from.count, SizeOf(from.element));
    }
    Widen(*this, v(reg), from.element);
  });
}

// A store of the vector after the last one's joins that.
void Arm64Assembler::EncodeStore(const Address& to, int reg, int count) {
  InBlock([&] {
    if (count < lanes()) return StoreElements(to, reg, count, 4);
    const a64::Mem place = At(to, vector_bytes());
    const a64::Mem last = known_.stored_at;
    const int32_t at = last.offsetLo32();
    if (known_.stored >= 0 && known_.stored_until == offset() && !last.hasIndex() &&
        place == last.cloneAdjusted(16) && at % 16 == 0 && at >= -1024 && at < 1024) {
      setOffset(offset() - 4);
      stp(v(std::exchange(known_.stored, -1)), v(reg), last);
      return;
    }
    str(v(reg), place);
    known_.stored = reg;
    known_.stored_at = place;
    known_.stored_until = offset();
  });
}

void Arm64Assembler::EncodeStoreBytes(const Address& to, int reg, int count) {
  InBlock([&] {
    count < lanes() ? StoreElements(to, reg, count, 1) : StoreElements(to, reg, count / 4, 4);
  });
}

void Arm64Assembler::EncodeOperation(Opcode opcode, int result, int x, const Location& y,
                                     int immediate) {
  InBlock([&] { Encode(*this, opcode, v(result), v(x), v(y.reg), immediate); });
}

void Arm64Assembler::EncodeFma(int result, int x, const Location& y, const Location& /*z*/) {
  InBlock([&] { fmla(v(result).s4(), v(x).s4(), v(y.reg).s4()); });
}

}  // namespace quern::cpu_jit
