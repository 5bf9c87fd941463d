#include <sys/auxv.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/os/arm64.h"
#include "base/os/kernel_file.h"

namespace quern::os {
namespace {

// From Linux's asm/hwcap.h, of which old systems have few.
constexpr uint64_t kHwcap2 = 26;
constexpr uint64_t kAsimd = 1 << 1, kAsimdDp = 1 << 20;  // In AT_HWCAP.
constexpr uint64_t kI8mm = 1 << 13, kBf16 = 1 << 14;     // In AT_HWCAP2.

// By MIDR_EL1, which has a code for the maker and that maker's number for the core.
std::string CoreName(uint64_t midr) {
  constexpr uint64_t kArm = 0x41;
  constexpr std::pair<uint64_t, const char*> kArmCores[] = {
      {0xD03, "Cortex-A53"},  {0xD05, "Cortex-A55"},  {0xD07, "Cortex-A57"},
      {0xD08, "Cortex-A72"},  {0xD09, "Cortex-A73"},  {0xD0A, "Cortex-A75"},
      {0xD0B, "Cortex-A76"},  {0xD0C, "Neoverse-N1"}, {0xD0D, "Cortex-A77"},
      {0xD40, "Neoverse-V1"}, {0xD41, "Cortex-A78"},  {0xD44, "Cortex-X1"},
      {0xD46, "Cortex-A510"}, {0xD47, "Cortex-A710"}, {0xD49, "Neoverse-N2"},
      {0xD4F, "Neoverse-V2"}};
  const uint64_t implementer = midr >> 24 & 0xFF, part = midr >> 4 & 0xFFF;
  for (const auto& [number, name] : kArmCores) {
    if (implementer == kArm && part == number) return absl::StrCat("Arm ", name);
  }
  return absl::StrCat("AArch64 implementer 0x", absl::Hex(implementer), " part 0x",
                      absl::Hex(part));
}

}  // namespace

Arm64Features GetArm64Features() {
  const uint64_t first = getauxval(AT_HWCAP), second = getauxval(kHwcap2);
  return {.neon = (first & kAsimd) != 0,
          .dot = (first & kAsimdDp) != 0,
          .i8mm = (second & kI8mm) != 0,
          .bf16 = (second & kBf16) != 0};
}

std::string Arm64ProcessorName(const std::string& root) {
  std::vector<std::string> names;
  for (int cpu = 0;; ++cpu) {
    const std::string midr =
        ReadKernelFile(absl::StrCat(root, "/cpu", cpu, "/regs/identification/midr_el1"));
    if (midr.empty()) break;
    const std::string name = CoreName(std::strtoull(midr.c_str(), nullptr, 16));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names.empty() ? "AArch64" : absl::StrJoin(names, " + ");
}

}  // namespace quern::os
