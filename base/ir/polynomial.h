// Polynomials with whole coefficients, in a few numbered variables.

#ifndef QUERN_BASE_IR_POLYNOMIAL_H_
#define QUERN_BASE_IR_POLYNOMIAL_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace quern {

// Equal polynomials have equal terms. One whose coefficients or degree have overflowed is not
// valid, and nor is any that is computed from it.
class Polynomial {
 public:
  using Variable = uint8_t;
  static constexpr int kMaxVariables = 255;

  struct Term {
    std::span<const Variable> variables() const { return std::span(factors).first(degree); }
    auto operator<=>(const Term&) const = default;

    std::array<Variable, 7> factors = {};  // Descending, and then zeros.
    uint8_t degree = 0;
    int64_t coefficient = 0;
  };

  Polynomial(int64_t constant = 0);
  static Polynomial Of(Variable variable);

  bool valid() const { return valid_; }
  bool is_constant() const { return terms_.empty() || terms_[0].degree == 0; }

  // In lexicographic order, the leading term first. None has the coefficient 0.
  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const;
  Polynomial WithoutConstant() const;
  bool Mentions(Variable variable) const;

  // The greatest common divisor of the coefficients; 0 for the polynomial 0.
  int64_t Content() const;

  // Nothing if it overflows.
  std::optional<int64_t> At(std::span<const int64_t> values) const;

  Polynomial Substituted(Variable variable, const Polynomial& replacement) const;

  // Long division: *this == quotient * divisor + remainder. A positive constant divisor leaves each
  // coefficient of the remainder below it, and not negative.
  std::pair<Polynomial, Polynomial> DividedBy(const Polynomial& divisor) const;

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }

  auto operator<=>(const Polynomial&) const = default;

 private:
  void Add(const Term& term);

  std::vector<Term> terms_;
  bool valid_ = true;
};

// Rounds down, where C++ rounds towards zero. `divisor` is positive.
constexpr int64_t DivideDown(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

}  // namespace quern

#endif  // QUERN_BASE_IR_POLYNOMIAL_H_
