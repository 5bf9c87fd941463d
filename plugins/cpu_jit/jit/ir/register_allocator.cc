#include "plugins/cpu_jit/jit/ir/register_allocator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

namespace quern::cpu_jit {
namespace {

using Kind = Location::Kind;

class Allocator {
 public:
  Allocator(Encoder& encoder, std::vector<Value> values, int first_free)
      : encoder_(encoder), values_(std::move(values)), uses_(values_.size()) {
    occupant_.fill(kNone);
    for (int reg = first_free; reg < encoder_.features().registers; ++reg) usable_ |= 1U << reg;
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
  static constexpr int kNone = -1;

  void Translate(const Instruction& instruction) {
    const auto [x, y, z] = instruction.arguments;
    locked_ = 0;
    for (const int id : instruction.arguments) {
      if (id >= 0 && values_[id].reg >= 0) locked_ |= 1U << values_[id].reg;
    }

    int result = kNone;
    if (instruction.opcode == Opcode::kStore) {
      encoder_.EncodeStore(instruction.address, InRegister(x), instruction.immediate);
    } else if (instruction.opcode == Opcode::kStoreBytes) {
      encoder_.EncodeStoreBytes(instruction.address, InRegister(x), instruction.immediate);
    } else if (instruction.opcode == Opcode::kAdvance) {
      encoder_.EncodeAdvance({instruction.immediate}, instruction.address);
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
      if (uses_[id].empty() && values_[id].reg >= 0) occupant_[values_[id].reg] = kNone;
    }
    if (result != kNone) Assign(instruction.result, result);
  }

  int Operation(Opcode opcode, int x, int y, int immediate) {
    if (opcode <= Opcode::kAddInt && !IsLastUse(x) && (IsLastUse(y) || values_[x].reg < 0)) {
      std::swap(x, y);
    }
    if (x == y) InRegister(x);
    int d = kNone;
    int source = kNone;
    if (encoder_.features().three_operands) {
      source = InRegister(x);
      d = IsLastUse(x) ? source : IsLastUse(y) ? values_[y].reg : Allocate();
    } else {
      d = source = Overwritable(x);
    }
    encoder_.EncodeOperation(opcode, d, source, AsOperand(y), immediate);
    return d;
  }

  // The instruction overwrites one of its arguments, so it takes one that has no later use, if any.
  int Fma(int x, int y, int z) {
    if (!IsLastUse(x) && (IsLastUse(y) || values_[x].reg < 0)) std::swap(x, y);
    if (IsLastUse(z) || !IsLastUse(x) || encoder_.features().fma_only_accumulates) {
      const int factor = InRegister(x);
      const int d = Overwritable(z);
      encoder_.EncodeFma(d, factor, AsOperand(y), Location::Register(d));
      return d;
    }
    const int d = values_[x].reg;
    if (values_[z].reg < 0) InRegister(y);
    const Location factor = AsOperand(y);
    encoder_.EncodeFma(d, d, factor, AsOperand(z));
    return d;
  }

  void Keep(int reg, int id) {
    if (values_[id].reg != reg) {
      if (occupant_[reg] != kNone) Evict(reg);
      Fetch(reg, id);
    } else {
      values_[id].borrowed = true;
    }
    usable_ &= ~(1U << reg);
  }

  // Whether this instruction is the last to need a value, and may overwrite its register.
  bool IsLastUse(int id) const {
    return values_[id].reg >= 0 && !values_[id].borrowed && uses_[id].size() == 1;
  }

  // A register that holds the value, and may be overwritten.
  int Overwritable(int id) {
    if (IsLastUse(id)) return values_[id].reg;
    const int reg = Allocate();
    Fetch(reg, id);
    return reg;
  }

  int InRegister(int id) {
    if (values_[id].reg < 0) Assign(id, Overwritable(id));
    return values_[id].reg;
  }

  // The value as a register or, where that saves one, as a memory operand.
  Location AsOperand(int id) {
    const Value& value = values_[id];
    if (value.reg < 0 && (uses_[id].size() == 1 || FreeRegisters() == 0) &&
        encoder_.TakesOperand(value.memory)) {
      return value.memory;
    }
    return Location::Register(InRegister(id));
  }

  void Fetch(int reg, int id) {
    const Value& value = values_[id];
    encoder_.EncodeMove(reg, value.reg >= 0 ? Location::Register(value.reg) : value.memory);
  }

  void Assign(int id, int reg) {
    values_[id].reg = reg;
    occupant_[reg] = id;
  }

  uint32_t FreeRegisters() const {
    uint32_t free = 0;
    for (int reg = 0; reg < encoder_.features().registers; ++reg)
      free |= uint32_t{occupant_[reg] == kNone} << reg;
    return free & usable_ & ~locked_;
  }

  // An empty register, for this instruction alone.
  int Allocate() {
    int chosen = std::bit_width(FreeRegisters()) - 1;
    if (chosen < 0) {
      int best = -1;
      for (int reg = 0; reg < encoder_.features().registers; ++reg) {
        if (((usable_ & ~locked_) >> reg & 1) == 0) continue;
        // Dropping a value that is in memory too costs no store, so its wait counts more.
        const int id = occupant_[reg];
        const int wait =
            (uses_[id].back() - now_) * (values_[id].memory.kind == Kind::kNone ? 1 : 3);
        if (wait > best) std::tie(best, chosen) = std::pair(wait, reg);
      }
      Evict(chosen);
    }
    locked_ |= 1U << chosen;
    return chosen;
  }

  void Evict(int reg) {
    Value& value = values_[std::exchange(occupant_[reg], kNone)];
    value.reg = kNone;
    if (value.memory.kind != Kind::kNone) return;
    const int lanes = encoder_.features().lanes;
    value.memory = {.kind = Kind::kSpillSlot, .count = lanes, .address = encoder_.NewSpillSlot()};
    encoder_.EncodeStore(value.memory.address, reg, lanes);
  }

  Encoder& encoder_;
  std::vector<Value> values_;
  std::vector<std::vector<int>> uses_;  // The places of a value's uses to come, the next one last.
  std::array<int, 32> occupant_;
  uint32_t usable_ = 0;
  uint32_t locked_ = 0;  // The registers that the instruction at hand needs.
  int now_ = 0;
};

}  // namespace

void AllocateRegisters(Encoder& encoder, std::vector<Value> values,
                       const std::vector<Instruction>& instructions, int first_free) {
  Allocator(encoder, std::move(values), first_free).Run(instructions);
}

}  // namespace quern::cpu_jit
