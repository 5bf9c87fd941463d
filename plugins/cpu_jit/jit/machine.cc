#include "plugins/cpu_jit/jit/machine.h"

#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/os/amx.h"
#include "base/os/resources.h"

namespace quern::cpu_jit {
namespace {

using Xbyak::util::Cpu;

using enum Isa::Feature;

struct NamedIsa {
  const char* name;
  Isa isa;
  uint32_t extras = 0;  // Features that the name allows, but does not need.
};

// From the smallest to the largest.
constexpr NamedIsa kNamedIsas[] = {
    {"sse4.2", {Width::k128}},
    {"avx2", {Width::k256}},
    {"avx2-vnni", {Width::k256, kVnni}, kVexVnni},
    {"avx512", {Width::k512}},
    {"avx512-vnni", {Width::k512, kVnni}, kVbmi | kPopcount},
    {"avx512-bf16", {Width::k512, kVnni | kBf16}, kVbmi | kPopcount | kFastBf16},
    {"amx", {Width::k512, kVnni | kBf16 | kAmx}, kVbmi | kPopcount | kFastBf16},
};

// So that "SSE4_2" and "sse42" mean "sse4.2".
std::string Plain(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{".", ""}, {"_", ""}, {"-", ""}});
}

StatusOr<Isa> ProcessorIsa() {
  const Cpu cpu;
  const auto feature = [&](Cpu::Type flag, uint32_t bits) { return cpu.has(flag) ? bits : 0; };
  if (cpu.has(Cpu::tAVX512F) && cpu.has(Cpu::tAVX512BW) && cpu.has(Cpu::tAVX512DQ) &&
      cpu.has(Cpu::tAVX512VL)) {
    // Zen 4 multiplies bfloat16 at twice the rate of float32, and Sapphire Rapids at half of it.
    const uint32_t bf16 = kBf16 | feature(Cpu::tAMD, kFastBf16);
    const uint32_t amx = cpu.has(Cpu::tAMX_TILE) && cpu.has(Cpu::tAMX_INT8) ? uint32_t{kAmx} : 0;
    return Isa{Width::k512, feature(Cpu::tAVX512_VNNI, kVnni) | feature(Cpu::tAVX_VNNI, kVexVnni) |
                                feature(Cpu::tAVX512_VPOPCNTDQ, kPopcount) |
                                feature(Cpu::tAVX512_VBMI, kVbmi) |
                                feature(Cpu::tAVX512_BF16, bf16) | feature(Cpu::tAMX_BF16, amx)};
  }
  if (cpu.has(Cpu::tAVX2) && cpu.has(Cpu::tFMA) && cpu.has(Cpu::tF16C)) {
    return Isa{Width::k256, feature(Cpu::tAVX_VNNI, kVnni | kVexVnni)};
  }
  if (cpu.has(Cpu::tSSE42)) return Isa{Width::k128};
  return Error(QUERN_UNAVAILABLE, "this processor lacks SSE4.2");
}

StatusOr<const NamedIsa*> Find(const IsaLimit& limit) {
  std::string names;
  for (const NamedIsa& named : kNamedIsas) {
    if (Plain(named.name) == Plain(limit.value)) return &named;
    absl::StrAppend(&names, named.name, ", ");
  }
  return Error(QUERN_INVALID_ARGUMENT, limit.source, " is \"", limit.value, "\", but must be ",
               names, "or auto");
}

}  // namespace

const char* IsaName(Isa isa) {
  return std::ranges::find_if(std::rbegin(kNamedIsas), std::rend(kNamedIsas),
                              [&](const NamedIsa& named) { return isa.Includes(named.isa); })
      ->name;
}

StatusOr<Machine> DetectMachine(std::span<const IsaLimit> limits) {
  QUERN_ASSIGN(Isa isa, ProcessorIsa());
  bool is_limited = false;
  for (const IsaLimit& limit : limits) {
    if (limit.value.empty() || Plain(limit.value) == "auto") continue;
    QUERN_ASSIGN(const NamedIsa* named, Find(limit));
    isa = {std::min(isa.width, named->isa.width),
           isa.features & (named->isa.features | named->extras)};
    is_limited = true;
  }
  // AMX has never run on real hardware, so only a limit that names it turns it on.
  if (!is_limited) isa.features &= ~kAmx;
  if (isa.Has(kAmx) && !os::RequestAmx()) isa.features &= ~kAmx;

  // Virtual machines may report no cache, or one that several cores share.
  const os::CacheSizes caches = os::GetCacheSizes();
  return Machine{isa, std::clamp<int64_t>(caches.l1_data, 32 << 10, 64 << 10),
                 std::clamp<int64_t>(caches.l2, 256 << 10, 2 << 20), Cpu().has(Cpu::tINTEL)};
}

std::string ProcessorName() {
  std::array<uint32_t, 13> words = {};
  for (uint32_t leaf = 0; leaf < 3; ++leaf) Cpu::getCpuid(0x80000002 + leaf, &words[4 * leaf]);
  return std::string(absl::StripAsciiWhitespace(reinterpret_cast<const char*>(words.data())));
}

}  // namespace quern::cpu_jit
