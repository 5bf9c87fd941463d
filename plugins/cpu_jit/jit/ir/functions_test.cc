// Generates small functions and runs them, on each instruction set that this processor has.

#include "plugins/cpu_jit/jit/ir/functions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/code.h"

namespace quern::cpu_jit {
namespace {

using Limits = std::numeric_limits<float>;

using Exact = std::pair<Function, double (*)(double)>;

const Exact kRare[] = {{Function::kAcos, std::acos},   {Function::kAcosh, std::acosh},
                       {Function::kAsin, std::asin},   {Function::kAsinh, std::asinh},
                       {Function::kAtan, std::atan},   {Function::kAtanh, std::atanh},
                       {Function::kCosh, std::cosh},   {Function::kExpm1, std::expm1},
                       {Function::kLog1p, std::log1p}, {Function::kSinh, std::sinh}};

double PromisedError(Function function, float x, double y) {
  if (function == Function::kSin || function == Function::kCos) return 1e-6;
  if (std::ranges::count(kRare, function, &Exact::first) > 0) return 1e-6 * std::abs(y) + 1e-36;
  const double relative =
      function == Function::kSigmoid ? 1e-6 + std::max(-x, 0.F) * Limits::epsilon() : 4e-7;
  return relative * std::abs(y) + 1e-36;
}

class Generated : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    const Isa isa = DetectMachine({})->isa;
    if (!isa.Includes(GetParam()) || isa.Has(Isa::kNeon) != GetParam().Has(Isa::kNeon)) {
      GTEST_SKIP() << "this processor lacks it";
    }
  }

  // Code that replaces one vector with a function of it.
  static Code Compile(absl::FunctionRef<Vec(const Vec&)> function) {
    const auto body = [&](Assembler& a) {
      Block::Emit(a, [&](Block& b) { b.Store(kArguments, function(b.Load(kArguments))); });
    };
    return Code::Load(Assembler::Assemble(GetParam(), body).value()).value();
  }

  static std::vector<float> Map(const Code& code, std::vector<float> values) {
    for (size_t i = 0; i < values.size(); i += Lanes(GetParam())) code.entry()(&values[i]);
    return values;
  }

  // The powers of pairs of a base and an exponent.
  static std::vector<float> Powers(const std::vector<std::pair<float, float>>& pairs) {
    const Expression expression = {
        {{Function::kResult}, {Function::kOperand}, {Function::kPow, {0, 1}}}, {}};
    const auto body = [&](Assembler& a) {
      Block::Emit(a, [&](Block& b) {
        const auto exponent = [&](int /*operand*/) { return b.Broadcast(kArguments + 4); };
        b.Store(kArguments, Evaluate(b, expression, b.Broadcast(kArguments), exponent), 1);
      });
    };
    const Code code = Code::Load(Assembler::Assemble(GetParam(), body).value()).value();
    std::vector<float> powers;
    for (const auto& [x, y] : pairs) {
      float both[] = {x, y};
      code.entry()(both);
      powers.push_back(both[0]);
    }
    return powers;
  }
};

TEST_P(Generated, FunctionsAreAsExactAsPromised) {
  std::vector<float> inputs = {0, 1, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  for (uint32_t bits = 0; inputs.size() < 1 << 17; bits += 32'771) {
    inputs.push_back(std::bit_cast<float>(bits));
  }

  std::vector<Exact> functions = {
      {Function::kExp, std::exp},
      {Function::kLog, std::log},
      {Function::kTanh, std::tanh},
      {Function::kErf, std::erf},
      {Function::kSin, std::sin},
      {Function::kCos, std::cos},
      {Function::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }}};
  functions.insert(functions.end(), std::begin(kRare), std::end(kRare));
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

TEST_P(Generated, PowIsAsExactAsPromised) {
  std::vector<float> edges = {Limits::quiet_NaN()};
  for (const float x : {0.F, 1e-42F, 1e-12F, 0.5F, 1.F, 1 + Limits::epsilon(), 2.F, 2.5F, 3.F,
                        127.F, 0x1p24F - 1, 1e30F, Limits::max(), Limits::infinity()}) {
    edges.insert(edges.end(), {x, -x});
  }
  std::vector<std::pair<float, float>> pairs;
  for (const float x : edges) {
    for (const float y : edges) pairs.emplace_back(x, y);
  }
  // Exponents that spread the results over all magnitudes.
  for (uint32_t bits = 1, i = 0; bits < 0x7F80'0000; bits += 65'521, ++i) {
    const auto x = std::bit_cast<float>(bits);
    pairs.emplace_back(x, (static_cast<float>(i % 257) - 128.3F) / std::log2(x));
  }
  const std::vector<float> powers = Powers(pairs);
  for (size_t i = 0; const auto& [x, y] : pairs) {
    const double expected = std::pow(static_cast<double>(x), y);
    const float power = powers[i++];
    const bool is_near = power == static_cast<float>(expected) ||
                         std::abs(power - expected) <= 4e-7 * std::abs(expected) + 1e-44;
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(power)
                                     : is_near && std::signbit(power) == std::signbit(expected))
        << x << " to the " << y << " gives " << power << ", not " << expected;
  }
}

TEST_P(Generated, WholePowersAndRootsAreExact) {
  std::vector<std::pair<float, float>> pairs;
  std::vector<float> expected;
  const auto add = [&](int64_t x, float y, int64_t power) {
    pairs.emplace_back(x, y);
    expected.push_back(static_cast<float>(power));
  };
  for (int64_t x = 2; x <= 4096; ++x) {
    for (int64_t y = 1, power = x; power <= 1 << 24; ++y, power *= x) add(x, y, power);
    add(x * x, 0.5F, x);
  }
  for (int64_t x = 4097; x < 1 << 24; x += 997) add(x, 1, x);
  const std::vector<float> powers = Powers(pairs);
  for (size_t i = 0; i < pairs.size(); ++i) {
    ASSERT_EQ(powers[i], expected[i]) << pairs[i].first << " to the " << pairs[i].second;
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

INSTANTIATE_TEST_SUITE_P(, Generated,
                         testing::Values(Isa{Width::k128}, Isa{Width::k256}, Isa{Width::k512},
                                         Isa{Width::k128, Isa::kNeon}));

}  // namespace
}  // namespace quern::cpu_jit
