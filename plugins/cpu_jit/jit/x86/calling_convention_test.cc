// Calls generated functions by both conventions, whichever the system has.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <vector>

#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {
namespace {

using os::CallingConvention;

constexpr int kPage = 4096;

Code Compile(Isa isa, CallingConvention convention, absl::FunctionRef<void(X86Assembler&)> body) {
  return Code::Load(X86Assembler::Assemble(isa, body, convention).value()).value();
}

// What a call starts with, and is left with.
struct State {
  std::array<uint64_t, 16> general;
  std::array<std::array<uint64_t, 2>, 16> vectors;
  Code::Entry function;
  void* stack_top;
};

// Calls state.function on state's stack, with the registers from rbx up and all vectors from state.
void CallWith(State& state) {
  const Code caller = Compile({Width::k128}, os::X86CallingConvention(), [](X86Assembler& a) {
    const auto general = [&](int i) { return a.ptr[a.rax + offsetof(State, general) + 8 * i]; };
    const auto vector = [&](int i) { return a.ptr[a.rax + offsetof(State, vectors) + 16 * i]; };
    constexpr int kGeneral[] = {3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    a.mov(a.rax, a.rdi);
    a.mov(a.rcx, a.rsp);
    a.mov(a.rsp, At(a.Argument(offsetof(State, stack_top))));
    for (const Reg64& reg : {a.rcx, a.rbp, a.rax}) a.push(reg);
    for (const int i : kGeneral) a.mov(Reg64(i), general(i));
    for (int i = 0; i < 16; ++i) a.movups(Xmm(i), vector(i));
    a.call(a.ptr[a.rax + offsetof(State, function)]);
    a.pop(a.rax);
    for (const int i : kGeneral) a.mov(general(i), Reg64(i));
    for (int i = 0; i < 16; ++i) a.movups(vector(i), Xmm(i));
    a.pop(a.rbp);
    a.pop(a.rsp);
  });
  caller.entry()(&state);
}

TEST(CallingConvention, BringsTheArgumentToTheBody) {
  const auto increment = [](X86Assembler& a) { a.Advance(a.Argument(0), 1); };
  const Code system_v = Compile({Width::k128}, CallingConvention::kSystemV, increment);
  const Code microsoft = Compile({Width::k128}, CallingConvention::kMicrosoft, increment);
  int64_t number = 0;
  reinterpret_cast<void(__attribute__((sysv_abi))*)(void*)>(system_v.entry())(&number);
  EXPECT_EQ(number, 1);
  reinterpret_cast<void(__attribute__((ms_abi))*)(void*)>(microsoft.entry())(&number);
  EXPECT_EQ(number, 2);
}

TEST(CallingConvention, KeepsTheRegistersThatMicrosoftsCallerCountsOn) {
  for (const Isa isa : {Isa{Width::k128}, Isa{Width::k256}, Isa{Width::k512}}) {
    if (!DetectMachine({})->isa.Includes(isa)) continue;
    const Code clobber = Compile(isa, CallingConvention::kMicrosoft, [](X86Assembler& a) {
      for (int i = 0; i < a.registers(); ++i) a.Zero(a.V(i));
      a.Store(a.Reserve(a.vector_bytes()), a.V(0), a.lanes());
      for (int i = 0; i < 16; ++i) {
        if (Reg64(i) != a.rsp && Reg64(i) != a.rbp) a.mov(Reg64(i), 0);
      }
    });
    std::vector<char> stack(16 * kPage);
    State before = {{}, {}, clobber.entry(), stack.data() + stack.size()};
    std::iota(before.general.begin(), before.general.end(), 100);
    for (uint64_t i = 0; i < 16; ++i) before.vectors[i] = {200 + i, 300 + i};
    State after = before;
    CallWith(after);

    for (const int i : {3, 5, 6, 7, 12, 13, 14, 15}) {
      EXPECT_EQ(after.general[i], before.general[i]) << Reg64(i).toString();
    }
    for (int i = 6; i < 16; ++i) EXPECT_EQ(after.vectors[i], before.vectors[i]) << "xmm" << i;
    EXPECT_NE(after.vectors[5], before.vectors[5]);
  }
}

TEST(CallingConvention, TouchesEachPageOfALargeFrame) {
  constexpr int kPages = 9;
  constexpr char kUntouched = 0x5a;
  for (const auto convention : {CallingConvention::kSystemV, CallingConvention::kMicrosoft}) {
    const Code idle =
        Compile({Width::k128}, convention, [](X86Assembler& a) { a.Reserve(kPages * kPage + 64); });
    std::vector<char> stack(32 * kPage, kUntouched);
    State state = {{}, {}, idle.entry(), stack.data() + stack.size()};
    CallWith(state);

    for (int page = 0; page < kPages; ++page) {
      const auto end = stack.end() - page * kPage;
      EXPECT_LT(std::count(end - kPage, end, kUntouched), kPage) << "page " << page;
    }
  }
}

}  // namespace
}  // namespace quern::cpu_jit
