#include "plugins/cpu_jit/jit/processor.h"

#include <xbyak/xbyak_util.h>

#include <array>

#include "absl/strings/ascii.h"
#include "base/os/amx.h"
#include "base/os/resources.h"

namespace quern::cpu_jit {

using Xbyak::util::Cpu;

using enum Isa::Feature;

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

Machine PrepareProcessor(Isa isa) {
  if (isa.Has(kAmx) && !os::RequestAmx()) isa.features &= ~kAmx;
  const os::CacheSizes caches = os::GetCacheSizes();
  return {isa, caches.l1_data, caches.l2, Cpu().has(Cpu::tINTEL)};
}

std::string ProcessorName() {
  std::array<uint32_t, 13> words = {};
  for (uint32_t leaf = 0; leaf < 3; ++leaf) Cpu::getCpuid(0x80000002 + leaf, &words[4 * leaf]);
  return std::string(absl::StripAsciiWhitespace(reinterpret_cast<const char*>(words.data())));
}

}  // namespace quern::cpu_jit
