// Whole numbers that may differ from run to run: extents, and the strides, offsets and counts that
// follow from them.
//
// A graph is compiled for one example of its inputs. An Extent has its value in that example, the
// hint, and if it varies also a polynomial in the variables of a Symbols. Code computes with it as
// with an int64_t, and what the code learns of it is recorded there as a guard. The compiled graph
// is then right for all values of the variables that satisfy the guards:
//
//   a + b, a - b, a * b   record nothing
//   a / b, a % b          record the signs; a divisor that varies and leaves a quotient that is no
//                         polynomial fixes both
//   a < b and the like    compare the hints, and record the outcome
//   a == b                records nothing, and says whether they are equal in every run. So false
//                         does not mean that they differ; Unify is for that
//   reading an int64_t    fixes it: the guard is that it keeps its hint
//
// In a graph, an extent that varies is at least 2. Comparing one with 0 or 1 is therefore exact.

#ifndef QUERN_BASE_IR_EXTENT_H_
#define QUERN_BASE_IR_EXTENT_H_

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/ir/tensor.h"

namespace quern {

struct Formula;
class Polynomial;
class Symbols;

// The values of a Symbols' variables in one run.
using Variables = std::span<const int64_t>;

// One that varies must not outlive its Symbols.
class Extent {
 public:
  constexpr Extent() = default;
  constexpr Extent(std::integral auto value) : hint_(static_cast<int64_t>(value)) {}

  bool varies() const { return formula_ != nullptr && polynomial() != nullptr; }

  // For choices that affect only speed, and for messages.
  int64_t hint() const { return hint_; }

  // Records that it keeps its hint.
  void Fix() const;
  operator int64_t() const {
    if (formula_ != nullptr) Fix();
    return hint_;
  }

  // Its value in a run whose variables satisfy the guards. It neither locks nor allocates.
  int64_t At(Variables variables) const {
    return formula_ != nullptr ? Evaluate(variables) : hint_;
  }

  // Both are null unless it varies. Equal extents have the same polynomial.
  const Polynomial* polynomial() const;
  Symbols* symbols() const;

  Extent operator-() const { return Apply<'-'>(0, *this); }
  Extent& operator+=(Extent other) { return *this = Apply<'+'>(*this, other); }
  Extent& operator-=(Extent other) { return *this = Apply<'-'>(*this, other); }
  Extent& operator*=(Extent other) { return *this = Apply<'*'>(*this, other); }
  Extent& operator/=(Extent other) { return *this = Apply<'/'>(*this, other); }

  // What the operators below call.
  template <char kOperator>
  static Extent Apply(Extent a, Extent b) {
    if (a.formula_ != nullptr || b.formula_ != nullptr) return Combine(kOperator, a, b);
    if constexpr (kOperator == '+') return a.hint_ + b.hint_;
    if constexpr (kOperator == '-') return a.hint_ - b.hint_;
    if constexpr (kOperator == '*') return a.hint_ * b.hint_;
    if constexpr (kOperator == '/') return a.hint_ / b.hint_;
    if constexpr (kOperator == '%') return a.hint_ % b.hint_;
  }
  static bool Less(Extent a, Extent b) {
    if (a.formula_ != nullptr || b.formula_ != nullptr) GuardOrder(a, b);
    return a.hint_ < b.hint_;
  }
  static bool Same(Extent a, Extent b) {
    return a.hint_ == b.hint_ && (a.formula_ == b.formula_ || a.polynomial() == b.polynomial());
  }

 private:
  friend class Symbols;

  Extent(int64_t hint, const Formula* formula) : hint_(hint), formula_(formula) {}

  int64_t Evaluate(Variables variables) const;
  static Extent Combine(char op, Extent a, Extent b);
  static void GuardOrder(Extent a, Extent b);

  int64_t hint_ = 0;
  const Formula* formula_ = nullptr;
};

template <typename T>
concept WholeNumber = std::integral<T> || std::same_as<T, Extent>;

// Operands of these types would otherwise match the built-in operators just as well.
template <typename A, typename B>
concept ExtentOperands =
    WholeNumber<A> && WholeNumber<B> && !(std::integral<A> && std::integral<B>);

// clang-format off
template <typename A, ExtentOperands<A> B> Extent operator+(A a, B b) { return Extent::Apply<'+'>(a, b); }
template <typename A, ExtentOperands<A> B> Extent operator-(A a, B b) { return Extent::Apply<'-'>(a, b); }
template <typename A, ExtentOperands<A> B> Extent operator*(A a, B b) { return Extent::Apply<'*'>(a, b); }
template <typename A, ExtentOperands<A> B> Extent operator/(A a, B b) { return Extent::Apply<'/'>(a, b); }
template <typename A, ExtentOperands<A> B> Extent operator%(A a, B b) { return Extent::Apply<'%'>(a, b); }
template <typename A, ExtentOperands<A> B> bool operator==(A a, B b) { return Extent::Same(a, b); }
template <typename A, ExtentOperands<A> B> bool operator!=(A a, B b) { return !Extent::Same(a, b); }
template <typename A, ExtentOperands<A> B> bool operator<(A a, B b) { return Extent::Less(a, b); }
template <typename A, ExtentOperands<A> B> bool operator>(A a, B b) { return Extent::Less(b, a); }
template <typename A, ExtentOperands<A> B> bool operator<=(A a, B b) { return !Extent::Less(b, a); }
template <typename A, ExtentOperands<A> B> bool operator>=(A a, B b) { return !Extent::Less(a, b); }
template <typename A, ExtentOperands<A> B> Extent DivideUp(A n, B unit) { return (n + unit - 1) / unit; }
template <typename A, ExtentOperands<A> B> Extent RoundUp(A n, B unit) { return DivideUp(n, unit) * unit; }
// clang-format on

// Compares the hints, and records the outcome. If they are equal, a == b holds from then on.
bool Unify(Extent a, Extent b);

// Whether the quotient is a polynomial. Like ==, it records nothing. `divisor` is not 0.
bool Divides(Extent divisor, Extent dividend);

// A shape, or any other list, whose numbers may vary. Reading it as a Shape fixes them.
class Extents : public std::vector<Extent> {
 public:
  using vector::vector;
  Extents(const Shape& shape) : vector(shape.begin(), shape.end()) {}

  operator Shape() const { return {begin(), end()}; }

  bool varies() const;
  Shape hints() const;
  std::string Text() const;  // The hints: "[2, 128]".
  Shape At(Variables variables) const;

  // Those from `begin` up to `end`, or as many of them as there are.
  Extents Part(size_t begin, size_t end = SIZE_MAX) const;

  friend bool operator==(const Extents& a, const Extents& b) {
    return static_cast<const vector&>(a) == static_cast<const vector&>(b);
  }
};

bool Unify(const Extents& a, const Extents& b);

// For a new value of a graph: guards that each extent that varies is at least 2, or else fixes it.
// Those that no longer vary become plain numbers, which may outlive their Symbols.
Extents AsShapeOfValue(Extents shape);

// These are as in base/ir/tensor.h. They are templates so that a list of numbers still finds those.
namespace extent_internal {
Extent Product(const Extents& extents);
Extents DenseStrides(const Extents& shape);
}  // namespace extent_internal

Extent Product(const std::same_as<Extents> auto& extents) {
  return extent_internal::Product(extents);
}
Extents DenseStrides(const std::same_as<Extents> auto& shape) {
  return extent_internal::DenseStrides(shape);
}

struct ExtentSplit {
  operator AxisSplit() const { return {outer, extent, inner}; }

  Extent outer, extent, inner;
};
ExtentSplit SplitAt(const std::same_as<Extents> auto& shape, int64_t begin, int64_t end) {
  return {Product(shape.Part(0, begin)), Product(shape.Part(begin, end)), Product(shape.Part(end))};
}

// The type of a graph's value. Reading it as a TensorType fixes its shape.
struct ValueType {
  ValueType() = default;
  ValueType(Type element, Extents shape) : element(element), shape(std::move(shape)) {}
  ValueType(const TensorType& type) : element(type.element), shape(type.shape) {}

  operator TensorType() const { return {element, shape}; }
  TensorType hint() const { return {element, shape.hints()}; }
  TensorType At(Variables variables) const { return {element, shape.At(variables)}; }

  int rank() const { return static_cast<int>(shape.size()); }
  Extent count() const { return Product(shape); }
  Extent bytes() const;
  std::string Text() const { return hint().Text(); }

  friend bool operator==(const ValueType&, const ValueType&) = default;

  Type element = Type::kUnknown;
  Extents shape;
};

}  // namespace quern

// Lets the standard algorithms compare extents with plain numbers.
template <std::integral T>
struct std::common_type<quern::Extent, T> : std::type_identity<quern::Extent> {};
template <std::integral T>
struct std::common_type<T, quern::Extent> : std::type_identity<quern::Extent> {};

#endif  // QUERN_BASE_IR_EXTENT_H_
