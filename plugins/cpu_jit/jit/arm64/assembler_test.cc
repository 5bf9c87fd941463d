// What networks seldom reach: the calling convention, far addresses and very long kernels.

#include "plugins/cpu_jit/jit/arm64/assembler.h"

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <random>
#include <vector>

#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {
namespace {

Code Compile(absl::FunctionRef<void(Arm64Assembler&)> body) {
  const auto emit = [&](Assembler& a) { body(Arm64Assembler::Of(a)); };
  return Code::Load(Assembler::Assemble(DetectMachine({})->isa, emit).value()).value();
}

TEST(Arm64Assembler, KeepsTheVectorsThatACallerCountsOn) {
  const Code clobber = Compile([](Arm64Assembler& a) {
    for (int i = 0; i < a.registers(); ++i) a.Clear(i);
  });
  struct State {
    Code::Entry function;
    std::array<uint64_t, 9> vectors;  // The low halves of v8 to v16.
  };
  const Code caller = Compile([](Arm64Assembler& a) {
    const auto vector = [&](int i) {
      return a.At(a.Argument(offsetof(State, vectors) + 8 * i), 8);
    };
    const Address arguments = a.Reserve(8);
    a.Assign(arguments, kArguments);
    for (int i = 0; i < 9; ++i) a.ldr(a64::d(8 + i), vector(i));
    a.Assign(G(0), a.Argument(offsetof(State, function)));
    a.blr(X(G(0)));
    a.Assign(kArguments, arguments);
    for (int i = 0; i < 9; ++i) a.str(a64::d(8 + i), vector(i));
  });
  State state = {clobber.entry(), {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  caller.entry()(&state);
  EXPECT_EQ(state.vectors, (std::array<uint64_t, 9>{1, 2, 3, 4, 5, 6, 7, 8, 0}));
}

TEST(Arm64Assembler, ReachesAnyAddress) {
  constexpr int64_t kFloats = 10 << 20, kIndex = 24;
  std::vector<float> memory(kFloats);
  std::iota(memory.begin(), memory.end(), 0);
  std::vector<float> expected = memory;

  // Copies within the first half, to places near the last or at any power of two from the middle.
  std::mt19937 random(5);
  const auto next = [&](int64_t last) {
    const auto some = static_cast<int64_t>(random() % (1 << random() % 23));
    return random() % 2 == 0 ? (last + 4 * (some % 3)) % (kFloats / 2 - 8) : some;
  };
  const Code code = Compile([&](Arm64Assembler& a) {
    a.PointAt(G(0), kArguments + 2 * kFloats);
    a.Set(G(1), kIndex);
    const auto address = [&](int64_t index) {
      const int64_t bytes = 4 * index - 2 * kFloats;
      if (random() % 4 == 0) return Address(G(0), bytes - 2 * kIndex, G(1), 2);
      return index >= kFloats / 2 ? G(0) + bytes : kArguments + 4 * index;
    };
    Block::Emit(a, [&](Block& b) {
      for (int64_t i = 0, from = 0, to = 0; i < 2000; ++i) {
        from = next(from);
        to = next(to);
        const int count = random() % 2 == 0 ? 4 : 1 + random() % 3;
        const Vec x = b.Load(address(from), count);
        for (const int64_t place : {kFloats / 2 + to, kFloats / 2 + to + 4}) {
          b.Store(address(place), x, count);
          std::copy_n(&expected[from], count, &expected[place]);
        }
      }
    });
  });
  code.entry()(memory.data());
  EXPECT_TRUE(memory == expected);
}

TEST(Arm64Assembler, ReachesTheConstantsOfALongKernel) {
  constexpr int kBlocks = 80, kNops = 4096;
  const Code code = Compile([](Arm64Assembler& a) {
    for (int i = 0; i < kBlocks; ++i) {
      Block::Emit(a, [&](Block& b) { b.Store(kArguments, b.Load(kArguments) + 3.F); });
      for (int n = 0; n < kNops; ++n) a.nop();
    }
  });
  std::array<float, 4> sums = {};
  code.entry()(sums.data());
  EXPECT_EQ(sums[3], 3 * kBlocks);
}

}  // namespace
}  // namespace quern::cpu_jit
