#include "plugins/cpu_jit/jit/processor.h"

#include "base/os/arm64.h"
#include "base/os/caches.h"

namespace quern::cpu_jit {

using enum Isa::Feature;

// The products of bfloat16 lay out their operands as those of bytes do, and so need both.
StatusOr<Isa> ProcessorIsa() {
  const os::Arm64Features features = os::GetArm64Features();
  if (!features.neon) return Error(QUERN_UNAVAILABLE, "this processor lacks NEON");
  Isa isa = {Width::k128, kNeon | kPopcount};
  if (features.dot) isa.features |= kDot;
  if (features.dot && features.i8mm) isa.features |= kI8mm;
  if (isa.Has(kI8mm) && features.bf16) isa.features |= kBf16 | kFastBf16;
  return isa;
}

Machine PrepareProcessor(Isa isa) {
  const os::CacheSizes caches = os::CachesOfFastestCore();
  return {isa, caches.l1_data, caches.l2};
}

std::string ProcessorName() { return os::Arm64ProcessorName(); }

}  // namespace quern::cpu_jit
