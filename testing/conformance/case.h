// One random graph with its inputs, and how far its results may be from the reference's.
//
// Each operator adds the roundings that a sound implementation may make: one for arithmetic, a few
// dozen for a transcendental, and for a sum of K terms a multiple of the square root of K, as the
// errors of random terms add up. The tolerance is their total, times epsilon, times the magnitude.

#ifndef QUERN_TESTING_CONFORMANCE_CASE_H_
#define QUERN_TESTING_CONFORMANCE_CASE_H_

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "quern/quern.hpp"
#include "tools/arrays/array.h"
#include "tools/arrays/compare.h"

namespace quern::conformance {

using tools::Array;
using tools::Shape;

struct Value {
  int32_t id = QUERN_NO_VALUE;
  int32_t type = QUERN_FLOAT32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t channels() const { return shape.back(); }
};

// How a tensor's elements are drawn: evenly from a range, or half of them from `specials`.
struct Fill {
  double low = -1;
  double high = 1;
  double step = 0;  // If not 0, floats are multiples of it, so that sums are exact and ties occur.
  std::vector<double> specials = {};
};

struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>> value;
};

// What the engine under test is allowed.
struct Arithmetic {
  bool half = false;    // To round operands and results to 11 bits, as f16 and tf32 do.
  bool bfloat = false;  // With `half`: to 8 bits instead.
  bool winograd = true;
};

class Case {
 public:
  // A case that has free extents is made in several rounds, which differ only in those and in their
  // inputs' elements. One program runs them all. The first is compiled exactly and the second for
  // any extents, so a plugin that takes extents must not be asked to compile the rest.
  static constexpr int kRounds = 5;

  Case(std::seed_seq& seed, int index, Arithmetic arithmetic, int round = 0);

  // Counts a test's cases from 0, for tests that go through a list.
  int index() const { return index_; }
  const Arithmetic& arithmetic() const { return arithmetic_; }

  // Both ends are included.
  int64_t Pick(int64_t low, int64_t high);
  bool OneIn(int64_t n) { return Pick(1, n) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Pick(0, std::ssize(choices) - 1)];
  }

  // A free extent, at least 2. These come before any input, and no constant's shape may have one.
  int64_t Free(int64_t low, int64_t high);
  bool varies() const { return varies_; }
  // For layers whose best algorithm depends on their size.
  void AllowGuards() { allows_guards_ = true; }
  bool allows_guards() const { return allows_guards_; }

  Value Input(const Shape& shape, const Fill& fill = {}, int32_t type = QUERN_FLOAT32);
  Value Constant(const Shape& shape, const Fill& fill = {}, int32_t type = QUERN_FLOAT32);
  Value Scalar(double value) { return Constant({}, {value, value}); }
  Value Ints(const Shape& values);

  // Adds a node whose result has this shape and, unless one is given, its last input's type.
  Value Op(const std::string& op, const std::vector<Value>& inputs, const Shape& shape,
           const std::string& attributes = "", int32_t type = QUERN_TYPE_UNKNOWN);
  // The same for a node with several float32 results.
  std::vector<Value> Node(const std::string& op, const std::vector<Value>& inputs,
                          const std::vector<Shape>& shapes,
                          const std::vector<Attribute>& attributes);
  void Output(const Value& value);

  // Adds to the tolerance, in float32's and in half precision's last places.
  void AddRoundings(double single, double half);
  void AddSum(int64_t terms);
  // The size of the terms that results are computed from, if that is not about 1.
  void SetMagnitude(double magnitude) { magnitude_ = magnitude; }
  // For graphs in which no number needs rounding.
  void RequireExact() { exact_ = true; }
  // In place of the roundings of float32: an error of this much of the largest result.
  void RequireWithin(double of_largest) { bound_ = of_largest; }
  void RequireError(int32_t code) { error_ = code; }

  Graph Finish() const { return builder_.Finish(); }
  const std::vector<Array>& inputs() const { return inputs_; }  // In the graph's order.
  const std::string& listing() const { return listing_; }
  int32_t required_error() const { return error_; }
  tools::Tolerance tolerance() const;

 private:
  Array Draw(const Shape& shape, const Fill& fill, int32_t type);
  Value List(const Value& value, const std::string& definition);

  std::mt19937_64 random_;
  std::mt19937_64 round_random_;
  int index_;
  int round_;
  bool varies_ = false;
  bool allows_guards_ = false;
  Arithmetic arithmetic_;
  Builder builder_;
  std::vector<Array> inputs_;
  int outputs_ = 0;
  std::string listing_;

  double single_roundings_ = 0;
  double half_roundings_ = 0;
  double magnitude_ = 1;
  double bound_ = 0;
  bool sums_ = false;
  bool exact_ = false;
  int32_t error_ = QUERN_OK;
};

// "[1,2,3]", as attributes are written.
std::string ListText(const Shape& values);

int64_t Product(const Shape& shape);

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_CASE_H_
