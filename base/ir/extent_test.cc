#include "base/ir/extent.h"

#include <random>

#include "base/ir/symbols.h"
#include "gtest/gtest.h"

namespace quern {
namespace {

// The name of the node that objects to these values; "holds" if none does.
std::string Check(const Symbols& symbols, const Shape& given) {
  Symbols::Values values;
  const char* node = symbols.Derive(given.data(), values);
  return node != nullptr ? node : "holds";
}

int64_t ValueOf(Extent extent, const Symbols& symbols, const Shape& given) {
  Symbols::Values values;
  EXPECT_EQ(symbols.Derive(given.data(), values), nullptr);
  return extent.At(values);
}

TEST(Extent, EqualPolynomialsAreEqualAndEqualHintsAreNot) {
  Symbols symbols(Shape{8, 8});
  const Extent a = symbols.Given(0), b = symbols.Given(1);
  EXPECT_TRUE((a + b) * (a - b) == a * a - b * b);
  EXPECT_TRUE(a * 384 * b / (12 * b) == 32 * a);
  EXPECT_FALSE((a - a).varies());
  EXPECT_FALSE(a == b);
  EXPECT_FALSE(a == 8);
  EXPECT_TRUE(Divides(a, 3 * a * b));
  EXPECT_FALSE(Divides(2, a));
  EXPECT_EQ(Check(symbols, {3, 100}), "holds");
}

TEST(Extent, ReadingANumberFixesItAndNamesTheNode) {
  Symbols symbols(Shape{9, 5});
  const Extent a = symbols.Given(0), b = symbols.Given(1), half = a / 2;
  const GuardScope scope("reader");
  EXPECT_EQ(int64_t{a + 1}, 10);
  EXPECT_FALSE(half.varies());
  EXPECT_TRUE(a * b == 9 * b);
  EXPECT_EQ(Check(symbols, {9, 77}), "holds");
  EXPECT_EQ(Check(symbols, {8, 5}), "reader");
}

TEST(Extent, ComparingRecordsARange) {
  Symbols symbols(Shape{9});
  const Extent a = symbols.Given(0);
  EXPECT_TRUE(4 * a < 50);
  EXPECT_TRUE(a >= 3);
  EXPECT_TRUE(a < std::numeric_limits<int64_t>::max());
  EXPECT_TRUE(a > std::numeric_limits<int64_t>::min());
  for (int64_t value = 0; value < 20; ++value) {
    EXPECT_EQ(Check(symbols, {value}) == "holds", value >= 3 && value <= 12) << value;
  }
}

TEST(Extent, UnifyingTheLevelsOfAUNetLeavesAMultipleOfEight) {
  Symbols symbols(Shape{64});
  Extents levels = {symbols.Given(0)};
  for (int level = 0; level < 3; ++level) levels.push_back(levels.back() / 2);
  for (int level = 3; level > 0; --level) EXPECT_TRUE(Unify(2 * levels[level], levels[level - 1]));
  EXPECT_TRUE(levels[0] == 8 * levels[3]);
  EXPECT_TRUE(levels[0] / 4 == levels[2]);
  EXPECT_EQ(ValueOf(levels[3], symbols, {200}), 25);
  EXPECT_NE(Check(symbols, {204}), "holds");
}

TEST(Extent, UnifyingProductsKeepsTheirCommonFactorFree) {
  Symbols symbols(Shape{3, 10, 11});
  const Extent batch = symbols.Given(0), past = symbols.Given(1), total = symbols.Given(2);
  EXPECT_TRUE(Unify(batch * (past + 1) * 4, 4 * total * batch));
  EXPECT_TRUE(total == past + 1);
  EXPECT_EQ(Check(symbols, {7, 40, 41}), "holds");
  EXPECT_NE(Check(symbols, {7, 40, 42}), "holds");
}

TEST(Extent, RefusesToBeReadAsANumberInARun) {
  Symbols symbols(Shape{9});
  const Extent a = symbols.Given(0);
  symbols.Seal();
  EXPECT_THROW(static_cast<void>(int64_t{a}), std::logic_error);
}

// A random program that branches on what it computes. It returns all of that, with the branches.
template <typename Number>
std::vector<Number> RunProgram(uint32_t seed, std::vector<Number> numbers) {
  std::mt19937 random(seed);
  for (int step = 0; step < 14; ++step) {
    const Number a = numbers[random() % numbers.size()];
    const Number b = random() % 2 ? numbers[random() % numbers.size()] : Number(random() % 9 + 1);
    switch (random() % 12) {
      case 0:
      case 1:
        numbers.push_back(a + b);
        break;
      case 2:
      case 3:
        numbers.push_back(a - b);
        break;
      case 4:
        numbers.push_back(a < 1000 && a > -1000 ? a * b : a);
        break;
      case 5:
      case 6:
        numbers.push_back(b > 0 || b < 0 ? a / b : a);
        break;
      case 7:
        numbers.push_back(b > 0 || b < 0 ? a % b : a);
        break;
      case 8:
        numbers.push_back(a < b);
        break;
      case 9:
      case 10:
        numbers.push_back(Unify(a / 2 * 2, a) || Unify(a, b));
        break;
      default:
        numbers.push_back(random() % 4 ? a : Number(int64_t{a}));
    }
  }
  return numbers;
}

TEST(Extent, AProgramGivesThePlainNumbersWhereverItsGuardsHold) {
  std::mt19937 random(1);
  int held = 0;
  for (uint32_t seed = 0; seed < 500; ++seed) {
    const auto draw = [&] { return static_cast<int64_t>(random() % 12 + 2); };
    const Shape hints = {draw(), draw()};
    Symbols symbols(hints);
    const auto results = RunProgram<Extent>(seed, {symbols.Given(0), symbols.Given(1)});
    symbols.Seal();
    ASSERT_EQ(Check(symbols, hints), "holds") << seed;
    for (int trial = 0; trial < 40; ++trial) {
      const Shape given = {draw(), draw()};
      Symbols::Values values;
      if (symbols.Derive(given.data(), values) != nullptr) continue;
      held += given != hints;
      ASSERT_EQ(Extents(results.begin(), results.end()).At(values), RunProgram(seed, given))
          << seed;
    }
  }
  EXPECT_GT(held, 1000);
}

}  // namespace
}  // namespace quern
