#include "base/ir/symbols.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace quern {
namespace {

thread_local std::string_view current_node;

// A variable that `zero` is linear in, with the coefficient 1 or -1, and what it then equals.
std::optional<std::pair<Polynomial::Variable, Polynomial>> Solve(const Polynomial& zero) {
  for (const Polynomial::Term& term : zero.terms()) {
    if (term.degree != 1 || std::abs(term.coefficient) != 1) continue;
    const Polynomial::Variable variable = term.factors[0];
    Polynomial solution = Polynomial::Of(variable) - zero * term.coefficient;
    if (!solution.Mentions(variable)) return std::pair(variable, std::move(solution));
  }
  return std::nullopt;
}

}  // namespace

Polynomial PolynomialOf(Extent extent) {
  const Polynomial* polynomial = extent.polynomial();
  return polynomial != nullptr ? *polynomial : Polynomial(extent.hint());
}

GuardScope::GuardScope(std::string_view node) : outer_(std::exchange(current_node, node)) {}

GuardScope::~GuardScope() { current_node = outer_; }

Symbols::Symbols(std::span<const int64_t> hints)
    : given_count_(hints.size()), hints_(hints.begin(), hints.end()) {}

Extent Symbols::Given(size_t index) { return Of(Polynomial::Of(index)); }

Extent Symbols::Of(const Polynomial& polynomial) {
  const std::unique_lock lock = Lock();
  return Make(polynomial).value();
}

std::vector<int64_t> Symbols::hints() const {
  const std::lock_guard lock(mutex_);
  return hints_;
}

const char* Symbols::Derive(const int64_t* given, Values& values) const {
  std::copy_n(given, given_count_, values.begin());
  for (size_t index = given_count_; const Derived& variable : derived_) {
    const std::optional<int64_t> dividend = variable.definition.dividend.At(values);
    if (!dividend) return "";
    values[index++] = *dividend / variable.definition.divisor;
  }
  for (const auto& [polynomial, range] : guards_) {
    const std::optional<int64_t> value = polynomial.At(values);
    if (!value || *value > range.most.value) return range.most.node.c_str();
    if (*value < range.least.value) return range.least.node.c_str();
  }
  return nullptr;
}

std::unique_lock<std::mutex> Symbols::Lock() {
  if (sealed_) throw std::logic_error("an extent that varies was used as a constant in a run");
  return std::unique_lock(mutex_);
}

const Formula* Symbols::Intern(const Polynomial& polynomial) {
  if (polynomial.is_constant()) return nullptr;
  const auto [entry, is_new] = formulas_.try_emplace(polynomial);
  Formula& formula = entry->second;
  if (is_new) {
    formula.symbols = this;
    formula.polynomial = &entry->first;
    formula.current = &formula;
  }
  return &formula;
}

std::optional<Extent> Symbols::Make(const Polynomial& polynomial) {
  const std::optional<int64_t> hint = polynomial.valid() ? polynomial.At(hints_) : std::nullopt;
  if (!hint) return std::nullopt;
  return Extent(*hint, Intern(polynomial));
}

Extent Symbols::Combine(char op, Extent a, Extent b) {
  const Polynomial x = PolynomialOf(a), y = PolynomialOf(b);
  std::optional<Polynomial> result;
  if (op == '+') result = x + y;
  if (op == '-') result = x - y;
  if (op == '*') result = x * y;
  if (op == '/' || op == '%') result = Divide(a, b);
  if (op == '%' && result) result = x - *result * y;
  if (const std::optional<Extent> extent = result ? Make(*result) : std::nullopt) return *extent;

  Fix(a);
  Fix(b);
  const uint64_t m = a.hint(), n = b.hint();  // Whoever overflows gets a refusal later.
  if (op == '/' || op == '%') return op == '/' ? a.hint() / b.hint() : a.hint() % b.hint();
  return op == '+' ? m + n : op == '-' ? m - n : m * n;
}

// Rounds towards zero. Nothing if no polynomial can say it.
std::optional<Polynomial> Symbols::Divide(Extent a, Extent b) {
  const int sign_of_a = a.hint() < 0 ? -1 : 1, sign_of_b = b.hint() < 0 ? -1 : 1;
  const Polynomial x = PolynomialOf(a) * sign_of_a, y = PolynomialOf(b) * sign_of_b;
  if (!x.valid() || !y.valid()) return std::nullopt;
  GuardAtLeast(y, 1);
  auto [quotient, remainder] = x.DividedBy(y);
  if (!quotient.valid()) return std::nullopt;
  if (remainder == 0) return quotient * (sign_of_a * sign_of_b);

  GuardAtLeast(x, 0);
  if (y.is_constant()) {
    const std::optional<Polynomial> rounded = DivideDown(x, y.constant());
    return rounded ? std::optional(*rounded * (sign_of_a * sign_of_b)) : std::nullopt;
  }
  // Long division makes (n - 1) / n one, and leaves -1.
  if (remainder.At(hints_).value_or(0) < 0) {
    quotient = quotient - 1;
    remainder = remainder + y;
  }
  const std::optional<int64_t> left = remainder.At(hints_);
  if (!remainder.valid() || !left || *left < 0 || *left >= std::abs(b.hint())) return std::nullopt;
  GuardAtLeast(remainder, 0);
  GuardAtLeast(y - remainder, 1);
  return quotient * (sign_of_a * sign_of_b);
}

std::optional<Polynomial> Symbols::DivideDown(const Polynomial& dividend, int64_t divisor) {
  const auto [whole, remainder] = dividend.DividedBy(divisor);
  if (!whole.valid()) return std::nullopt;
  if (remainder.is_constant()) return whole;

  // (2 * n + 1) / 4 is n / 2.
  const int64_t common = std::gcd(remainder.WithoutConstant().Content(), divisor);
  const Quotient quotient = {remainder.DividedBy(common).first, divisor / common};
  const size_t index =
      given_count_ + (std::ranges::find(derived_, quotient, &Derived::current) - derived_.begin());
  if (index == hints_.size()) {
    const std::optional<int64_t> hint = quotient.dividend.At(hints_);
    if (index == Polynomial::kMaxVariables || !hint) return std::nullopt;
    derived_.push_back({quotient, quotient});
    hints_.push_back(*hint / quotient.divisor);
  }
  return whole + Polynomial::Of(index);
}

void Symbols::GuardOrder(Extent a, Extent b) {
  // A slice may end at the lowest or highest int64, which no extent is near.
  constexpr int64_t kFar = int64_t{1} << 62;
  const auto near = [&](Extent extent) {
    return extent.varies() ? PolynomialOf(extent) : std::clamp(extent.hint(), -kFar, kFar);
  };
  const Polynomial difference = near(b) - near(a);
  const bool is_less = a.hint() < b.hint();
  if (difference.valid()) return GuardAtLeast(difference * (is_less ? 1 : -1), is_less ? 1 : 0);
  Fix(a);
  Fix(b);
}

void Symbols::GuardAtLeast(const Polynomial& polynomial, int64_t least) {
  if (polynomial.is_constant()) return;
  const Polynomial varying = polynomial.WithoutConstant();
  const int64_t content = varying.Content();
  const Polynomial reduced = varying.DividedBy(content).first;
  const int64_t bound = -quern::DivideDown(polynomial.constant() - least, content);
  if (reduced.terms()[0].coefficient > 0) {
    Bound& old = guards_[reduced].least;
    if (bound > old.value) old = {bound, std::string(current_node)};
  } else {
    Bound& old = guards_[reduced * -1].most;
    if (-bound < old.value) old = {-bound, std::string(current_node)};
  }
}

void Symbols::Fix(Extent extent) {
  while (const Polynomial* polynomial = extent.polynomial()) {
    const Polynomial::Variable variable = polynomial->terms()[0].factors[0];
    GuardAtLeast(Polynomial::Of(variable), hints_[variable]);
    GuardAtLeast(Polynomial::Of(variable) * -1, -hints_[variable]);
    Replace(variable, hints_[variable]);
  }
}

void Symbols::Equate(Extent a, Extent b) {
  Polynomial zero = PolynomialOf(a) - PolynomialOf(b);
  if (zero.valid() && !zero.is_constant()) {
    // batch * m and batch * n are equal because m and n are.
    zero = zero.DividedBy(zero.Content()).first;
    for (size_t variable = 0; variable < hints_.size(); ++variable) {
      const auto [quotient, remainder] = zero.DividedBy(Polynomial::Of(variable));
      if (remainder == 0 && hints_[variable] != 0) zero = quotient;
    }
    if (const auto solution = Solve(zero)) {
      GuardAtLeast(zero, 0);
      GuardAtLeast(zero * -1, 0);
      Replace(solution->first, solution->second);
    }
  }
  if (a == b) return;
  Fix(a);
  Fix(b);
}

void Symbols::Replace(Polynomial::Variable variable, const Polynomial& replacement) {
  if (variable >= given_count_) derived_[variable - given_count_].current = {};
  // A formula that this adds does not mention the variable, so it may be visited or not.
  for (auto& [original, formula] : formulas_) {
    const Formula* current = formula.current;
    if (current == nullptr || !current->polynomial->Mentions(variable)) continue;
    const Polynomial replaced = current->polynomial->Substituted(variable, replacement);
    if (!replaced.valid()) throw std::overflow_error("an extent is too large");
    formula.current = Intern(replaced);
  }

  // A quotient of the variable may now be a polynomial, or another quotient.
  std::vector<std::pair<Extent, Extent>> equal;
  std::vector<std::pair<size_t, Quotient>> changed;
  for (size_t index = 0; index < derived_.size(); ++index) {
    Quotient& current = derived_[index].current;
    if (current.dividend.Mentions(variable)) {
      changed.emplace_back(given_count_ + index, std::exchange(current, {}));
    }
  }
  for (const auto& [index, quotient] : changed) {
    const std::optional<Polynomial> anew =
        DivideDown(quotient.dividend.Substituted(variable, replacement), quotient.divisor);
    const std::optional<Extent> extent = anew ? Make(*anew) : std::nullopt;
    if (extent) equal.emplace_back(*Make(Polynomial::Of(index)), *extent);
  }
  for (const auto& [old, anew] : equal) {
    const Polynomial before = PolynomialOf(old), after = PolynomialOf(anew);
    if (before.is_constant()) continue;
    const Polynomial::Variable own = before.terms()[0].factors[0];
    if (before == Polynomial::Of(own) && !after.Mentions(own)) Replace(own, after);
  }
}

}  // namespace quern
