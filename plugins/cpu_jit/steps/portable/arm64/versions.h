// The versions of a loop on AArch64, whose vectors have one width.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_ARM64_VERSIONS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_ARM64_VERSIONS_H_

namespace quern::cpu_jit {

// A function, with all that it calls, as the compiler vectorises it. It fuses no multiply with an
// add, and so rounds as the reference does.
template <auto kLoop>
struct Versions;

template <typename Result, typename... Arguments, Result (*kLoop)(Arguments...)>
struct Versions<kLoop> {
  [[gnu::flatten]] static Result Narrow(Arguments... arguments) { return kLoop(arguments...); }

  static constexpr auto& Wide = Narrow;    // NOLINT(readability-identifier-naming)
  static constexpr auto& Widest = Narrow;  // NOLINT(readability-identifier-naming)
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_ARM64_VERSIONS_H_
