// The options of the target `cpu`. Only data, since the runtime links it too.

#ifndef QUERN_PLUGINS_CPU_JIT_OPTIONS_H_
#define QUERN_PLUGINS_CPU_JIT_OPTIONS_H_

#include <array>

#include "base/option.h"

namespace quern::cpu_jit {

inline constexpr std::array kOwnOptions = {
    Option(Elsewhere::kIgnored, "max_cpu_isa", QUERN_OPTION_CHOICE, "auto",
           "The newest instruction set to generate; auto obeys $QUERN_MAX_CPU_ISA",
           "auto|sse4.2|avx2|avx2-vnni|avx512|avx512-vnni|avx512-bf16|amx|"
           "neon|neon-dot|neon-i8mm"),
    Option(Elsewhere::kIgnored, "trace_tasks", QUERN_OPTION_BOOL, "false",
           "Run all threads' tasks in turn on one, and log when each ends"),
};

// The runtime lists and checks this one by the OpenCL plugin's table.
inline constexpr std::array kBorrowedOptions = {
    Option(Elsewhere::kRefused, "precision", QUERN_OPTION_CHOICE, "f32", "")};

inline constexpr std::array kOptions = JoinOptions(kSharedOptions, kOwnOptions, kBorrowedOptions);
using Options = OptionReader<kOptions>;

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_OPTIONS_H_
