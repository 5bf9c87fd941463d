#include "base/ir/polynomial.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <tuple>

namespace quern {
namespace {

using Term = Polynomial::Term;

auto MonomialOf(const Term& term) { return std::tie(term.factors, term.degree); }

// The lowest int64 counts as an overflow, so that any coefficient can be negated.
bool Fits(bool overflowed, int64_t result) {
  return !overflowed && result != std::numeric_limits<int64_t>::min();
}

// The variables of `a` without those of `b`, if it has them all.
std::optional<Term> MonomialQuotient(const Term& a, const Term& b) {
  if (!std::ranges::includes(a.variables(), b.variables(), std::greater())) return std::nullopt;
  Term quotient = {.degree = static_cast<uint8_t>(a.degree - b.degree)};
  std::ranges::set_difference(a.variables(), b.variables(), quotient.factors.begin(),
                              std::greater());
  return quotient;
}

}  // namespace

Polynomial::Polynomial(int64_t constant) : valid_(Fits(false, constant)) {
  Add({.coefficient = constant});
}

Polynomial Polynomial::Of(Variable variable) {
  Polynomial polynomial;
  polynomial.Add({{variable}, 1, 1});
  return polynomial;
}

void Polynomial::Add(const Term& term) {
  if (term.coefficient == 0) return;
  const auto place = std::ranges::find_if(
      terms_, [&](const Term& other) { return MonomialOf(other) <= MonomialOf(term); });
  if (place == terms_.end() || MonomialOf(*place) != MonomialOf(term)) {
    terms_.insert(place, term);
    return;
  }
  int64_t& sum = place->coefficient;
  const bool overflowed = __builtin_add_overflow(sum, term.coefficient, &sum);
  valid_ &= Fits(overflowed, sum);
  if (sum == 0) terms_.erase(place);
}

int64_t Polynomial::constant() const {
  return !terms_.empty() && terms_.back().degree == 0 ? terms_.back().coefficient : 0;
}

Polynomial Polynomial::WithoutConstant() const {
  Polynomial rest = *this;
  if (constant() != 0) rest.terms_.pop_back();
  return rest;
}

bool Polynomial::Mentions(Variable variable) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    return std::ranges::count(term.variables(), variable) != 0;
  });
}

int64_t Polynomial::Content() const {
  int64_t content = 0;
  for (const Term& term : terms_) content = std::gcd(content, term.coefficient);
  return content;
}

std::optional<int64_t> Polynomial::At(std::span<const int64_t> values) const {
  int64_t sum = 0;
  bool overflowed = false;
  for (const Term& term : terms_) {
    int64_t product = term.coefficient;
    for (const Variable variable : term.variables()) {
      overflowed |= __builtin_mul_overflow(product, values[variable], &product);
    }
    overflowed |= __builtin_add_overflow(sum, product, &sum);
  }
  return overflowed ? std::nullopt : std::optional(sum);
}

Polynomial Polynomial::Substituted(Variable variable, const Polynomial& replacement) const {
  Polynomial sum;
  sum.valid_ = valid_;
  for (const Term& term : terms_) {
    Polynomial product = term.coefficient;
    for (const Variable factor : term.variables()) {
      product = product * (factor == variable ? replacement : Of(factor));
    }
    sum = sum + product;
  }
  return sum;
}

std::pair<Polynomial, Polynomial> Polynomial::DividedBy(const Polynomial& divisor) const {
  const Term& lead = divisor.terms_[0];
  Polynomial quotient, remainder, rest = *this;
  while (rest.valid_ && !rest.terms_.empty()) {
    const Term first = rest.terms_[0];
    Polynomial part;
    if (std::optional<Term> term = MonomialQuotient(first, lead)) {
      term->coefficient = lead.coefficient > 0 ? DivideDown(first.coefficient, lead.coefficient)
                                               : first.coefficient / lead.coefficient;
      part.Add(*term);
    }
    if (part.terms_.empty()) {
      remainder.Add(first);
      rest.terms_.erase(rest.terms_.begin());
    } else {
      quotient = quotient + part;
      rest = rest - part * divisor;
    }
  }
  quotient.valid_ = remainder.valid_ = rest.valid_ && quotient.valid_;
  return {quotient, remainder};
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  Polynomial sum = a;
  sum.valid_ &= b.valid_;
  for (const Term& term : b.terms_) sum.Add(term);
  return sum;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  product.valid_ = a.valid_ && b.valid_;
  for (const Term& x : a.terms_) {
    for (const Term& y : b.terms_) {
      Term term = {.degree = static_cast<uint8_t>(x.degree + y.degree)};
      const bool overflowed =
          __builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient);
      product.valid_ &= Fits(overflowed, term.coefficient) && term.degree <= term.factors.size();
      if (!product.valid_) return product;
      std::ranges::merge(x.variables(), y.variables(), term.factors.begin(), std::greater());
      product.Add(term);
    }
  }
  return product;
}

}  // namespace quern
