// Has Windows' own unwinder find a kernel's caller.

#include <gtest/gtest.h>
#include <windows.h>

#include <array>
#include <cstring>
#include <optional>

#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {
namespace {

constexpr DWORD kTrapFlag = 0x100;

// Changes every register that it may, in a frame of several pages.
Code Clobber(Isa isa) {
  const auto body = [](Assembler& assembler) {
    X86Assembler& a = X86Assembler::Of(assembler);
    a.Reserve(9000);
    for (int i = 0; i < 16; ++i) {
      a.Move(a.V(i), a.Constant(std::vector<uint32_t>(a.lanes(), 77)));
      if (Reg64(i) != a.rsp && Reg64(i) != a.rbp) a.mov(Reg64(i), 77);
    }
  };
  return Code::Load(Assembler::Assemble(isa, body).value()).value();
}

// What a function owes to the one that called it.
using CallersState = std::array<DWORD64, 30>;

std::optional<CallersState> Unwind(CONTEXT c) {
  DWORD64 base = 0, frame = 0;
  void* handler_data = nullptr;
  RUNTIME_FUNCTION* const function = RtlLookupFunctionEntry(c.Rip, &base, nullptr);
  if (function == nullptr) return std::nullopt;
  RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, c.Rip, function, &c, &handler_data, &frame, nullptr);
  CallersState state = {c.Rip, c.Rsp, c.Rbp, c.Rbx, c.Rsi, c.Rdi, c.R12, c.R13, c.R14, c.R15};
  std::memcpy(&state[10], &c.Xmm6, 10 * sizeof(M128A));
  return state;
}

// The processor traps after each instruction, from before a call until it has returned.
DWORD64 kernel = 0;
std::vector<std::optional<CallersState>> steps;
DWORD64 return_address = 0;

LONG WINAPI Step(EXCEPTION_POINTERS* exception) {
  if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) {
    return EXCEPTION_CONTINUE_SEARCH;
  }
  CONTEXT& context = *exception->ContextRecord;
  if (context.Rip == kernel) return_address = *reinterpret_cast<DWORD64*>(context.Rsp);
  if (context.Rip == return_address) {
    context.EFlags &= ~kTrapFlag;
  } else {
    context.EFlags |= kTrapFlag;
    if (return_address != 0) steps.push_back(Unwind(context));
  }
  return EXCEPTION_CONTINUE_EXECUTION;
}

TEST(Unwinding, FindsTheCallerFromEveryInstruction) {
  void* const handler = AddVectoredExceptionHandler(/*First=*/1, Step);
  for (const Isa isa : {Isa{Width::k128}, DetectMachine({})->isa}) {
    const Code code = Clobber(isa);
    const Code::Entry entry = code.entry();
    kernel = reinterpret_cast<DWORD64>(entry);
    return_address = 0;
    steps.clear();
    asm volatile("pushfq; orl %0, (%%rsp); popfq" : : "i"(kTrapFlag) : "memory");
    entry(nullptr);

    ASSERT_GT(steps.size(), 60U);
    ASSERT_TRUE(steps[0].has_value());
    EXPECT_EQ(steps[0].value()[0], return_address);
    for (size_t i = 1; i < steps.size(); ++i) EXPECT_EQ(steps[i], steps[0]) << "step " << i;
  }
  RemoveVectoredExceptionHandler(handler);
}

TEST(Unwinding, ForgetsAKernelThatHasGone) {
  const auto address = reinterpret_cast<DWORD64>(Clobber({Width::k128}).entry());
  DWORD64 base = 0;
  EXPECT_EQ(RtlLookupFunctionEntry(address, &base, nullptr), nullptr);
}

}  // namespace
}  // namespace quern::cpu_jit
