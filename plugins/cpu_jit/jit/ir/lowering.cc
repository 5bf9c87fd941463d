#include "plugins/cpu_jit/jit/ir/lowering.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace quern::cpu_jit {
namespace {

using Instruction = Block::Instruction;
using Value = Block::Value;
using Home = Value::Home;
using Xbyak::Operand;

void SpellSwap(Assembler& a, const Xmm& d, const Xmm& x, int distance) {
  const uint8_t order = distance == 1 || distance == 4 ? 0b10'11'00'01 : 0b01'00'11'10;
  if (distance < 4) return a.has_vex() ? a.vshufps(d, x, x, order) : a.shufps(d, d, order);
  if (a.isa() == Isa::kAvx2) {
    const Xbyak::Ymm source(x.getIdx());
    return a.vperm2f128(Xbyak::Ymm(d.getIdx()), source, source, 1);
  }
  const Xbyak::Zmm source(x.getIdx());
  a.vshuff32x4(Xbyak::Zmm(d.getIdx()), source, source, order);
}

// d = x op y. Without VEX, d is x.
void Spell(Assembler& a, Opcode opcode, const Xmm& d, const Xmm& x, const Operand& y, uint8_t imm) {
  const bool vex = a.has_vex();
  const bool evex = a.isa() == Isa::kAvx512;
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
    case Opcode::kMin:        return vex ? a.vminps(d, x, y) : a.minps(d, y);
    case Opcode::kMax:        return vex ? a.vmaxps(d, x, y) : a.maxps(d, y);
    case Opcode::kSubInt:     return vex ? a.vpsubd(d, x, y) : a.psubd(d, y);
    case Opcode::kSqrt:       return vex ? a.vsqrtps(d, x) : a.sqrtps(d, x);
    case Opcode::kToFloat:    return vex ? a.vcvtdq2ps(d, x) : a.cvtdq2ps(d, x);
    case Opcode::kShiftLeft:  return vex ? a.vpslld(d, x, imm) : a.pslld(d, imm);
    case Opcode::kShiftRight: return vex ? a.vpsrld(d, x, imm) : a.psrld(d, imm);
    case Opcode::kShiftWordsRight: return vex ? a.vpsrlw(d, x, imm) : a.psrlw(d, imm);
    case Opcode::kSwap:       return SpellSwap(a, d, x, imm);
    // clang-format on
    case Opcode::kRound:
      if (evex) return a.vrndscaleps(d, x, imm);
      return vex ? a.vroundps(d, x, imm) : a.roundps(d, x, imm);
    case Opcode::kCompare:
      if (!evex) return vex ? a.vcmpps(d, x, y, imm) : a.cmpps(d, y, imm);
      a.vcmpps(a.k2, x, y, imm);
      return a.vpmovm2d(d, a.k2);
    case Opcode::kFma:
    case Opcode::kStore:
    case Opcode::kKeep:
      return;
  }
}

// One pass, in the instructions' order. A value comes into a register when it is needed there; when
// none is free, the value that is needed last gives up its own.
class Allocator {
 public:
  Allocator(Assembler& assembler, std::vector<Value> values, int first_free)
      : a_(assembler), values_(std::move(values)), uses_(values_.size()) {
    occupant_.fill(kNobody);
    for (int reg = first_free; reg < a_.registers(); ++reg) usable_ |= 1U << reg;
  }

  void Run(const std::vector<Instruction>& instructions) {
    // Going backwards drops what nothing needs, and leaves each value's next use last in its list.
    std::vector<const Instruction*> needed;
    for (int place = static_cast<int>(instructions.size()) - 1; place >= 0; --place) {
      const Instruction& instruction = instructions[place];
      if (instruction.result >= 0 && uses_[instruction.result].empty()) continue;
      needed.push_back(&instruction);
      for (const int argument : instruction.arguments) {
        if (argument >= 0 && (uses_[argument].empty() || uses_[argument].back() != place)) {
          uses_[argument].push_back(place);
        }
      }
    }
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (values_[id].reg < 0 || values_[id].borrowed) continue;
      usable_ |= 1U << values_[id].reg;
      if (!uses_[id].empty()) occupant_[values_[id].reg] = id;
    }
    std::ranges::reverse(needed);
    for (const Instruction* next : needed) {
      now_ = static_cast<int>(next - instructions.data());
      Translate(*next);
    }
  }

 private:
  static constexpr int kNobody = -1;

  void Translate(const Instruction& instruction) {
    const auto [x, y, z] = instruction.arguments;
    locked_ = 0;
    for (const int id : instruction.arguments) {
      if (id >= 0 && values_[id].reg >= 0) locked_ |= 1U << values_[id].reg;
    }

    int result = kNobody;
    if (instruction.opcode == Opcode::kStore) {
      a_.Store(instruction.address, a_.V(InRegister(x)), instruction.immediate);
    } else if (instruction.opcode == Opcode::kKeep) {
      Keep(instruction.immediate, x);
    } else if (instruction.opcode == Opcode::kFma) {
      result = Fma(x, y, z);
    } else {
      result = Operation(instruction.opcode, x, y < 0 ? x : y, instruction.immediate);
    }

    for (const int id : instruction.arguments) {
      if (id < 0 || uses_[id].empty() || uses_[id].back() != now_) continue;
      uses_[id].pop_back();
      if (uses_[id].empty() && values_[id].reg >= 0) occupant_[values_[id].reg] = kNobody;
    }
    if (result != kNobody) Seat(instruction.result, result);
  }

  int Operation(Opcode opcode, int x, int y, int immediate) {
    if (opcode <= Opcode::kAddInt && !IsSpent(x) && (IsSpent(y) || values_[x].reg < 0)) {
      std::swap(x, y);
    }
    if (x == y) InRegister(x);
    int d = kNobody;
    int source = kNobody;
    if (a_.has_vex()) {
      source = InRegister(x);
      d = IsSpent(x) ? source : IsSpent(y) ? values_[y].reg : Claim();
    } else {
      d = source = Expendable(x);
    }
    WithOperand(y, [&](const Operand& operand) {
      Spell(a_, opcode, a_.V(d), a_.V(source), operand, immediate);
    });
    return d;
  }

  // The instruction overwrites one of its arguments, so it takes a spent one if there is any.
  int Fma(int x, int y, int z) {
    if (!IsSpent(x) && (IsSpent(y) || values_[x].reg < 0)) std::swap(x, y);
    if (IsSpent(z) || !IsSpent(x)) {
      const Xmm factor = a_.V(InRegister(x));
      const int d = Expendable(z);
      WithOperand(y, [&](const Operand& operand) { a_.vfmadd231ps(a_.V(d), factor, operand); });
      return d;
    }
    const int d = values_[x].reg;
    if (values_[y].reg < 0 && values_[z].reg >= 0) {
      const Xmm addend = a_.V(values_[z].reg);
      WithOperand(y, [&](const Operand& operand) { a_.vfmadd132ps(a_.V(d), addend, operand); });
    } else {
      const Xmm factor = a_.V(InRegister(y));
      WithOperand(z, [&](const Operand& operand) { a_.vfmadd213ps(a_.V(d), factor, operand); });
    }
    return d;
  }

  void Keep(int reg, int id) {
    if (values_[id].reg != reg) {
      if (occupant_[reg] != kNobody) Evict(reg);
      Fetch(reg, id);
    } else {
      values_[id].borrowed = true;
    }
    usable_ &= ~(1U << reg);
  }

  // Whether a value is in a register that this instruction may overwrite.
  bool IsSpent(int id) const {
    return values_[id].reg >= 0 && !values_[id].borrowed && uses_[id].size() == 1;
  }

  // A register that holds the value, and may be overwritten.
  int Expendable(int id) {
    if (IsSpent(id)) return values_[id].reg;
    const int reg = Claim();
    Fetch(reg, id);
    return reg;
  }

  int InRegister(int id) {
    if (values_[id].reg < 0) Seat(id, Expendable(id));
    return values_[id].reg;
  }

  // Passes the value as a register or, where that saves one, as a memory operand.
  void WithOperand(int id, absl::FunctionRef<void(const Operand&)> use) {
    const Value& value = values_[id];
    if (value.reg < 0 && (uses_[id].size() == 1 || FreeRegisters() == 0)) {
      if (value.home == Home::kConstant) return use(a_.Constant(*value.constant));
      if (value.home == Home::kStack ||
          (value.home == Home::kMemory && value.count == a_.lanes() && a_.has_vex())) {
        return use(a_.ptr[value.address]);
      }
      if (value.home == Home::kBroadcast && a_.isa() == Isa::kAvx512) {
        return use(a_.ptr_b[value.address]);
      }
    }
    use(a_.V(InRegister(id)));
  }

  void Fetch(int reg, int id) {
    const Value& value = values_[id];
    if (value.reg >= 0) return a_.Move(a_.V(reg), a_.V(value.reg));
    if (value.home == Home::kBroadcast) return a_.Broadcast(a_.V(reg), value.address);
    if (value.home != Home::kConstant) return a_.Load(a_.V(reg), value.address, value.count);
    if (std::ranges::max(*value.constant) == 0) return a_.Zero(a_.V(reg));
    a_.Move(a_.V(reg), a_.Constant(*value.constant));
  }

  void Seat(int id, int reg) {
    values_[id].reg = reg;
    occupant_[reg] = id;
  }

  uint32_t FreeRegisters() const {
    uint32_t free = 0;
    for (int reg = 0; reg < a_.registers(); ++reg)
      free |= uint32_t{occupant_[reg] == kNobody} << reg;
    return free & usable_ & ~locked_;
  }

  // An empty register, for this instruction alone.
  int Claim() {
    int chosen = std::bit_width(FreeRegisters()) - 1;
    if (chosen < 0) {
      int best = -1;
      for (int reg = 0; reg < a_.registers(); ++reg) {
        if (((usable_ & ~locked_) >> reg & 1) == 0) continue;
        // Dropping a value that has a home costs no store.
        const int id = occupant_[reg];
        const int wait = (uses_[id].back() - now_) * (values_[id].home == Home::kNone ? 1 : 3);
        if (wait > best) std::tie(best, chosen) = std::pair(wait, reg);
      }
      Evict(chosen);
    }
    locked_ |= 1U << chosen;
    return chosen;
  }

  void Evict(int reg) {
    Value& value = values_[std::exchange(occupant_[reg], kNobody)];
    value.reg = kNobody;
    if (value.home != Home::kNone) return;
    value = {.home = Home::kStack, .count = a_.lanes(), .address = a_.Reserve(a_.vector_bytes())};
    a_.Store(value.address, a_.V(reg), value.count);
  }

  Assembler& a_;
  std::vector<Value> values_;
  std::vector<std::vector<int>> uses_;  // The places of a value's uses to come, the next one last.
  std::array<int, 32> occupant_;
  uint32_t usable_ = 0;
  uint32_t locked_ = 0;  // The registers that the instruction at hand needs.
  int now_ = 0;
};

}  // namespace

void Lower(Assembler& assembler, std::vector<Value> values,
           const std::vector<Instruction>& instructions, int first_free) {
  Allocator(assembler, std::move(values), first_free).Run(instructions);
}

}  // namespace quern::cpu_jit
