#include "plugins/cpu_jit/jit/machine.h"

#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/os/resources.h"

namespace quern::cpu_jit {
namespace {

using Xbyak::util::Cpu;

constexpr Isa kIsas[] = {Isa::kSse42, Isa::kAvx2, Isa::kAvx512};

// So that "SSE4_2" and "sse42" mean "sse4.2".
std::string Plain(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{".", ""}, {"_", ""}, {"-", ""}});
}

StatusOr<Isa> BestIsa() {
  const Cpu cpu;
  if (cpu.has(Cpu::tAVX512F) && cpu.has(Cpu::tAVX512BW) && cpu.has(Cpu::tAVX512DQ) &&
      cpu.has(Cpu::tAVX512VL)) {
    return Isa::kAvx512;
  }
  if (cpu.has(Cpu::tAVX2) && cpu.has(Cpu::tFMA)) return Isa::kAvx2;
  if (cpu.has(Cpu::tSSE42)) return Isa::kSse42;
  return Error(QUERN_UNAVAILABLE, "this processor lacks SSE4.2");
}

}  // namespace

const char* IsaName(Isa isa) {
  return std::array{"sse4.2", "avx2", "avx512"}[static_cast<int>(isa)];
}

StatusOr<Machine> DetectMachine(std::span<const IsaLimit> limits) {
  QUERN_ASSIGN(Isa isa, BestIsa());
  for (const auto& [source, value] : limits) {
    const std::string name = Plain(value);
    if (name.empty() || name == "auto") continue;
    const Isa* limit = std::ranges::find(kIsas, name, [](Isa i) { return Plain(IsaName(i)); });
    if (limit == std::end(kIsas)) {
      return Error(QUERN_INVALID_ARGUMENT, source, " is \"", value,
                   "\", but must be sse4.2, avx2, avx512 or auto");
    }
    isa = std::min(isa, *limit);
  }
  // Virtual machines may report no cache, or one that several cores share.
  const os::CacheSizes caches = os::GetCacheSizes();
  return Machine{isa, std::clamp<int64_t>(caches.l1_data, 32 << 10, 64 << 10),
                 std::clamp<int64_t>(caches.l2, 256 << 10, 2 << 20)};
}

std::string ProcessorName() {
  std::array<uint32_t, 13> words = {};
  for (uint32_t leaf = 0; leaf < 3; ++leaf) Cpu::getCpuid(0x80000002 + leaf, &words[4 * leaf]);
  return std::string(absl::StripAsciiWhitespace(reinterpret_cast<const char*>(words.data())));
}

}  // namespace quern::cpu_jit
