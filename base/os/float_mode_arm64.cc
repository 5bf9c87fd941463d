#include <cstdint>

#include "base/os/float_mode.h"

namespace quern::os {
namespace {

// FPCR, the mode, and above it FPSR, the exception flags. Each uses only its low 32 bits.
uint64_t ReadRegisters() {
  uint64_t control = 0, status = 0;
  asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status) : : "memory");
  return control | status << 32;
}

void WriteControl(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

}  // namespace

// Denormals are always kept. They do not slow these processors as they do x86, and Arm's flushing
// would take them from the inputs too. Writing the mode drains the pipeline, and is seldom needed.
ScopedFloatMode::ScopedFloatMode(Denormals /*denormals*/) : saved_(ReadRegisters()) {
  if (static_cast<uint32_t>(saved_) != 0) WriteControl(0);
}

ScopedFloatMode::~ScopedFloatMode() {
  const uint32_t control = saved_;
  if (control != static_cast<uint32_t>(ReadRegisters())) WriteControl(control);
  asm volatile("msr fpsr, %0" : : "r"(saved_ >> 32) : "memory");
}

}  // namespace quern::os
