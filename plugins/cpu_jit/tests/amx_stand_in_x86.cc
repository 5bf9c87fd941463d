#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <optional>

#include "plugins/cpu_jit/tests/amx_stand_in.h"

namespace quern::cpu_jit {
namespace {

// In the order of their encoding.
constexpr int kRegisters[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                              REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                              REG_R12, REG_R13, REG_R14, REG_R15};

enum Opcode { kControl = 0x49, kMove = 0x4B, kBfloat16 = 0x5C, kBytes = 0x5E };
enum Prefix { kNone, k66, kF3, kF2 };

struct Instruction {
  int opcode, prefix;
  int reg, rm, vvvv;
  bool has_memory = false, has_sib = false;
  int64_t address = 0, stride = 0;  // The second is the scaled index.
  int length = 5;
};

// Nothing unless it is VEX.128.0F38.W0 with one of AMX's opcodes, and has a base register if it has
// an address.
std::optional<Instruction> Decode(const uint8_t* code, const greg_t* registers) {
  if (code[0] != 0xC4 || (code[1] & 0x1F) != 2 || (code[2] & 0x84) != 0) return std::nullopt;
  const int opcode = code[3];
  if (opcode != kControl && opcode != kMove && opcode != kBfloat16 && opcode != kBytes) {
    return std::nullopt;
  }
  // The prefix holds the registers' high bits, inverted.
  const auto high = [&](int bit) { return (~code[1] >> bit & 1) << 3; };
  const int mode = code[4] >> 6;
  Instruction found = {.opcode = opcode,
                       .prefix = code[2] & 3,
                       .reg = high(7) | (code[4] >> 3 & 7),
                       .rm = high(5) | (code[4] & 7),
                       .vvvv = ~code[2] >> 3 & 15,
                       .has_memory = mode != 3};
  if (!found.has_memory) return found;

  int base = found.rm;
  found.has_sib = base % 8 == 4;
  if (found.has_sib) {
    const int sib = code[found.length++], index = high(6) | (sib >> 3 & 7);
    base = high(5) | (sib & 7);
    if (index != 4) found.stride = registers[kRegisters[index]] << (sib >> 6);
  }
  if (mode == 0 && base % 8 == 5) return std::nullopt;
  int32_t displacement = mode == 1 ? static_cast<int8_t>(code[found.length]) : 0;
  if (mode == 2) std::memcpy(&displacement, code + found.length, 4);
  found.length += mode == 2 ? 4 : mode;
  found.address = registers[kRegisters[base]] + displacement;
  return found;
}

template <typename T>
T* Pointer(int64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Status Execute(const Instruction& x, TileUnit& unit) {
  auto* memory = Pointer<uint8_t>(x.address);
  const auto is = [&](Opcode opcode, Prefix prefix, bool has_memory) {
    return x.opcode == opcode && x.prefix == prefix && x.has_memory == has_memory &&
           (opcode >= kBfloat16 || x.vvvv == 0) && (opcode != kMove || x.has_sib);
  };
  if (is(kControl, kNone, true) && x.reg == 0) return unit.Configure(memory + x.stride);
  if (is(kControl, kNone, false) && x.reg == 0 && x.rm == 0) return unit.Release(), OkStatus();
  if (is(kControl, kF2, false) && x.rm == 0) return unit.Zero(x.reg);
  if (is(kMove, kF2, true)) return unit.Load(x.reg, memory, x.stride);
  if (is(kMove, kF3, true)) return unit.Store(x.reg, memory, x.stride);
  if (is(kBytes, k66, false)) return unit.MultiplyBytes(x.reg, x.rm, x.vvvv);
  if (is(kBfloat16, kF3, false)) return unit.MultiplyBfloat16(x.reg, x.rm, x.vvvv);
  return Error(QUERN_UNSUPPORTED, "the encoding is illegal, or of an instruction that is not here");
}

// The signal comes from generated code, which holds no lock, so this may call what it likes.
void OnIllegalInstruction(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const greg_t first = registers[REG_RIP];
  // Those that follow at once are carried out too, which saves their signals.
  while (const auto instruction = Decode(Pointer<uint8_t>(registers[REG_RIP]), registers)) {
    if (const Status status = Execute(*instruction, ThisThreadsTiles()); !status.ok()) {
      std::cerr << "AMX would fault: " << status.message() << '\n';
      std::abort();
    }
    registers[REG_RIP] += instruction->length;
  }
  if (registers[REG_RIP] == first) static_cast<void>(std::signal(SIGILL, SIG_DFL));
}

}  // namespace

bool HasRealAmx() {
  return DetectMachine(std::array{IsaLimit{"the test", "amx"}})->isa.Has(Isa::kAmx);
}

Machine WithAmx(Machine machine) {
  if (!HasRealAmx()) {
    struct sigaction action = {};
    action.sa_sigaction = OnIllegalInstruction;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &action, nullptr);
  }
  machine.isa.features |= Isa::kAmx;
  return machine;
}

TileUnit& ThisThreadsTiles() {
  thread_local TileUnit unit;
  return unit;
}

}  // namespace quern::cpu_jit
