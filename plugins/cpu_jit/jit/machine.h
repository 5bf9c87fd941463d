// What the processor can do, and how much of its work fits in cache.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace quern::cpu_jit {

enum class Isa { kSse42, kAvx2, kAvx512 };

const char* IsaName(Isa isa);

// Floats in a vector.
constexpr int Lanes(Isa isa) { return 4 << static_cast<int>(isa); }
constexpr int VectorRegisters(Isa isa) { return isa == Isa::kAvx512 ? 32 : 16; }

struct Machine {
  Isa isa;
  int64_t l1_bytes, l2_bytes;  // For one thread.

  int lanes() const { return Lanes(isa); }
};

// An instruction set's name, "auto" or nothing, and where it was given.
struct IsaLimit {
  std::string_view source, value;
};

StatusOr<Machine> DetectMachine(std::span<const IsaLimit> limits);
std::string ProcessorName();

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_
