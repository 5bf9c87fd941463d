// What the processor can do, and how much of its work fits in cache.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace quern::cpu_jit {

// Of a vector, in bits. On x86 each comes with what all processors of that width have: SSE4.2;
// AVX2, FMA and F16C; and AVX-512 F, BW, DQ and VL.
enum class Width { k128, k256, k512 };

// An instruction set is a width, and the features that only some of its processors have.
struct Isa {
  enum Feature : uint32_t {
    kVnni = 1 << 0,      // Sums of four products of bytes.
    kVexVnni = 1 << 1,   // The same in AVX2's encoding. Without it, AVX-512's serves any width.
    kVbmi = 1 << 2,      // Look-ups in tables of 128 bytes.
    kBf16 = 1 << 3,      // Sums of two products of bfloat16.
    kFastBf16 = 1 << 4,  // They take less time than the same products of floats.
    kAmx = 1 << 5,       // Products of tiles of bytes and of bfloat16.
    kPopcount = 1 << 6,  // Counts of the bits in each lane.

    // Arm's, beside kPopcount and the two of bfloat16.
    kNeon = 1 << 7,  // All have it, and so 32 registers and fused multiply-adds.
    kDot = 1 << 8,   // Sums of four products of signed bytes.
    kI8mm = 1 << 9,  // Products of 2 x 8 by 8 x 2 of them.
  };

  constexpr bool Has(Feature feature) const { return (features & feature) != 0; }
  constexpr bool Includes(Isa other) const {
    return width >= other.width && (other.features & ~features) == 0;
  }

  Width width;
  uint32_t features = 0;
};

// That of the largest named set that it includes.
const char* IsaName(Isa isa);

// Floats in a vector.
constexpr int Lanes(Isa isa) { return 4 << static_cast<int>(isa.width); }
constexpr int VectorRegisters(Isa isa) {
  return isa.width == Width::k512 || isa.Has(Isa::kNeon) ? 32 : 16;
}

struct Machine {
  Isa isa;
  int64_t l1_bytes, l2_bytes;       // For one thread.
  bool prefetches_by_page = false;  // Then memory is read fastest several pages at a time.

  int lanes() const { return Lanes(isa); }
};

// An instruction set's name, "auto" or nothing, and where it was given.
struct IsaLimit {
  std::string_view source, value;
};

// If a limit names AMX, this asks the system for it, and leaves it out if that refuses. A limit
// of another architecture limits nothing.
StatusOr<Machine> DetectMachine(std::span<const IsaLimit> limits);

std::string ProcessorName();

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_MACHINE_H_
