// The loops that no compiler vectorises. Each does its work on whole vectors, and returns how much
// that was. intrinsics_x86.cc and intrinsics_arm64.cc have them.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_INTRINSICS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_INTRINSICS_H_

#include <cstdint>

#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

// Pixels of three bytes, from three planes.
int64_t InterleaveMost(uint8_t* to, const uint8_t* from, int64_t plane, int64_t pixels);

// Between float16 and float32. They need HasFloat16.
int64_t WidenMost(const void* halves, float* floats, int64_t count);
int64_t RoundMost(const float* floats, void* halves, int64_t count);

inline bool HasFloat16(Isa isa) { return isa.width >= Width::k256 || isa.Has(Isa::kNeon); }

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_INTRINSICS_H_
