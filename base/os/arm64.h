// What the system says of an AArch64 processor, whose own registers a program may not read.

#ifndef QUERN_BASE_OS_ARM64_H_
#define QUERN_BASE_OS_ARM64_H_

#include <string>

namespace quern::os {

// Those that every core has, so that a thread may move between big and little ones.
struct Arm64Features {
  bool neon, dot, i8mm, bf16;
};
Arm64Features GetArm64Features();

// Such as "Arm Cortex-A55 + Arm Cortex-A76", or "AArch64" if the system does not say.
std::string Arm64ProcessorName(const std::string& root = "/sys/devices/system/cpu");

}  // namespace quern::os

#endif  // QUERN_BASE_OS_ARM64_H_
