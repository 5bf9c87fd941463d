// The versions of a loop on x86.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_X86_VERSIONS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_X86_VERSIONS_H_

namespace quern::cpu_jit {

// A function, with all that it calls, as the compiler vectorises it for each width. Memory sets the
// pace of most loops, so only a few have a version for AVX-512. Processors without AVX2 are rare,
// and theirs is compiled to be small. None fuses a multiply with an add, so all round as the
// reference does.
template <auto kLoop>
struct Versions;

template <typename Result, typename... Arguments, Result (*kLoop)(Arguments...)>
struct Versions<kLoop> {
  [[gnu::target("sse4.2"), gnu::flatten, gnu::cold]] static Result Narrow(Arguments... arguments) {
    return kLoop(arguments...);
  }
  [[gnu::target("avx2"), gnu::flatten]] static Result Wide(Arguments... arguments) {
    return kLoop(arguments...);
  }
  [[gnu::target("avx512f,avx512vl,avx512dq,avx512bw"), gnu::flatten]] static Result Widest(
      Arguments... arguments) {
    return kLoop(arguments...);
  }
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_X86_VERSIONS_H_
