#include "plugins/cpu_jit/jit/machine.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "plugins/cpu_jit/jit/processor.h"

namespace quern::cpu_jit {
namespace {

using enum Isa::Feature;

struct NamedIsa {
  const char* name;
  Isa isa;
  uint32_t extras = 0;  // Features that the name allows, but does not need.
};

// Each architecture's, from the smallest to the largest.
constexpr NamedIsa kNamedIsas[] = {
    {"sse4.2", {Width::k128}},
    {"avx2", {Width::k256}},
    {"avx2-vnni", {Width::k256, kVnni}, kVexVnni},
    {"avx512", {Width::k512}},
    {"avx512-vnni", {Width::k512, kVnni}, kVbmi | kPopcount},
    {"avx512-bf16", {Width::k512, kVnni | kBf16}, kVbmi | kPopcount | kFastBf16},
    {"amx", {Width::k512, kVnni | kBf16 | kAmx}, kVbmi | kPopcount | kFastBf16},
    {"neon", {Width::k128, kNeon}, kPopcount},
    {"neon-dot", {Width::k128, kNeon | kDot}, kPopcount},
    {"neon-i8mm", {Width::k128, kNeon | kDot | kI8mm}, kPopcount | kBf16 | kFastBf16},
};

// So that "SSE4_2" and "sse42" mean "sse4.2".
std::string Plain(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{".", ""}, {"_", ""}, {"-", ""}});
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
    if (named->isa.Has(kNeon) != isa.Has(kNeon)) continue;
    isa = {std::min(isa.width, named->isa.width),
           isa.features & (named->isa.features | named->extras)};
    is_limited = true;
  }
  // AMX has never run on real hardware, so only a limit that names it turns it on.
  if (!is_limited) isa.features &= ~kAmx;

  // Virtual machines may report no cache, or one that several cores share.
  Machine machine = PrepareProcessor(isa);
  machine.l1_bytes = std::clamp<int64_t>(machine.l1_bytes, 32 << 10, 64 << 10);
  machine.l2_bytes = std::clamp<int64_t>(machine.l2_bytes, 256 << 10, 2 << 20);
  return machine;
}

}  // namespace quern::cpu_jit
