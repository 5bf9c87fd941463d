// The limits of a compute unit with wgmma, which OpenCL does not report.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_HOPPER_H_
#define QUERN_PLUGINS_OPENCL_STEPS_HOPPER_H_

#include <algorithm>
#include <cstddef>

namespace quern::opencl::hopper {

inline constexpr size_t kUnitLocalBytes = 228 << 10;
inline constexpr int kUnitRegisters = 64 << 10, kItemRegisters = 255;

// The most registers that leave room for so many work-items. They are handed out in eights.
inline int RegistersFor(int resident_items) {
  return std::min(kUnitRegisters / resident_items / 8 * 8, kItemRegisters);
}

}  // namespace quern::opencl::hopper

#endif  // QUERN_PLUGINS_OPENCL_STEPS_HOPPER_H_
