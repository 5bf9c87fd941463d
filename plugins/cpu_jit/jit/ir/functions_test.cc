// Generates small functions and runs them, on each instruction set that this processor has.

#include "plugins/cpu_jit/jit/ir/functions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {
namespace {

using Limits = std::numeric_limits<float>;

double PromisedError(Function function, float x, double y) {
  if (function == Function::kSin || function == Function::kCos) return 1e-6;
  const double relative =
      function == Function::kSigmoid ? 1e-6 + std::max(-x, 0.F) * Limits::epsilon() : 4e-7;
  return relative * std::abs(y) + 1e-36;
}

class Generated : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (DetectMachine({})->isa < GetParam()) GTEST_SKIP() << "this processor lacks it";
  }

  // Code that replaces one vector with a function of it.
  static Code Compile(absl::FunctionRef<Vec(const Vec&)> function) {
    const auto body = [&](Assembler& a) {
      Block::Emit(a, [&](Block& b) { b.Store(a.rdi, function(b.Load(a.rdi))); });
    };
    return Code::Load(Assembler::Assemble(GetParam(), body).value()).value();
  }

  static std::vector<float> Map(const Code& code, std::vector<float> values) {
    for (size_t i = 0; i < values.size(); i += Lanes(GetParam())) code.entry()(&values[i]);
    return values;
  }
};

TEST_P(Generated, FunctionsAreAsExactAsPromised) {
  std::vector<float> inputs = {0, 1, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  for (uint32_t bits = 0; inputs.size() < 1 << 17; bits += 32'771) {
    inputs.push_back(std::bit_cast<float>(bits));
  }

  const std::pair<Function, double (*)(double)> functions[] = {
      {Function::kExp, std::exp},
      {Function::kLog, std::log},
      {Function::kTanh, std::tanh},
      {Function::kErf, std::erf},
      {Function::kSin, std::sin},
      {Function::kCos, std::cos},
      {Function::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }}};
  for (const auto& [function, exact] : functions) {
    const Expression expression = {{{Function::kResult}, {function}}, {}};
    const Code code = Compile(
        [&](const Vec& x) { return Evaluate(*x.block, expression, x, [&](int) { return x; }); });
    const std::vector<float> results = Map(code, inputs);

    for (size_t i = 0; i < inputs.size(); ++i) {
      const double expected = exact(inputs[i]);

      const bool right =
          std::isnan(expected)
              ? std::isnan(results[i])
              : results[i] == static_cast<float>(expected) ||
                    std::abs(results[i] - expected) <= PromisedError(function, inputs[i], expected);
      ASSERT_TRUE(right) << "function " << static_cast<int>(function) << " of " << inputs[i]
                         << " gives " << results[i] << ", not " << expected;
    }
  }
}

TEST_P(Generated, MoreValuesThanRegistersSurviveOnTheStack) {
  constexpr int kValues = 80;
  const Code code = Compile([](const Vec& x) {
    std::vector<Vec> values = {x};
    while (values.size() < kValues) values.push_back(values.back() + 1.F);
    Vec sum = x.block->Constant(0);
    for (int i = 0; i < kValues; ++i) sum = Fma(values[i], values[kValues - 1 - i], sum);
    return sum;
  });

  std::vector<float> inputs(16);
  std::iota(inputs.begin(), inputs.end(), -8);
  std::vector<float> expected;
  for (const float x : inputs) {
    float& sum = expected.emplace_back();
    for (int i = 0; i < kValues; ++i) sum += (x + i) * (x + kValues - 1 - i);
  }
  EXPECT_EQ(Map(code, inputs), expected);
}

TEST_P(Generated, ExpAndSigmoidCanUnderflowGradually) {
  std::vector<float> inputs = {-Limits::infinity(), -1e9F};
  for (float x = -110; inputs.size() < 1 << 11; x += 0.095F) inputs.push_back(x);

  for (const Function function : {Function::kExp, Function::kSigmoid}) {
    const Expression expression = {{{Function::kResult}, {function}}, {}};
    const Code code = Compile([&](const Vec& x) {
      return Evaluate(*x.block, expression, x, [&](int) { return x; }, /*denormals=*/true);
    });
    const std::vector<float> results = Map(code, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double power = std::exp(static_cast<double>(inputs[i]));
      const double expected = function == Function::kExp ? power : power / (1 + power);
      ASSERT_NEAR(results[i], expected, 1e-6 * expected + Limits::denorm_min()) << inputs[i];
    }
  }
}

TEST_P(Generated, CodeCannotBeWritten) {
  const Code code = Compile([](const Vec& x) { return x; });
  const auto address = reinterpret_cast<uintptr_t>(code.entry());
  std::ifstream maps("/proc/self/maps");
  std::string found, permissions, rest;
  uintptr_t begin = 0, end = 0;
  while ((maps >> std::hex >> begin).ignore() >> end >> permissions && std::getline(maps, rest)) {
    EXPECT_NE(permissions, "rwxp");
    if (begin <= address && address < end) found = permissions;
  }
  EXPECT_EQ(found, "r-xp");
}

INSTANTIATE_TEST_SUITE_P(, Generated, testing::Values(Isa::kSse42, Isa::kAvx2, Isa::kAvx512));

}  // namespace
}  // namespace quern::cpu_jit
