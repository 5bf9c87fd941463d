// The variables of one graph's extents, and the guards that compiling it has put on them. See
// base/ir/extent.h.
//
// A variable is either given with each run, or derived: a polynomial in earlier ones, divided by a
// constant and rounded down, as the count of a strided window's positions is. None is negative.
//
// A guard that makes two extents equal is also solved for one variable, which is then replaced in
// every extent. So a U-Net's 2 * (h / 2) and h become one extent where they are concatenated.

#ifndef QUERN_BASE_IR_SYMBOLS_H_
#define QUERN_BASE_IR_SYMBOLS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ir/extent.h"
#include "base/ir/polynomial.h"

namespace quern {

// What an Extent that varies points to.
struct Formula {
  Symbols* symbols = nullptr;
  const Polynomial* polynomial = nullptr;

  // The same, without the variables that have been replaced since. Null if that leaves a constant.
  std::atomic<const Formula*> current = nullptr;
};

Polynomial PolynomialOf(Extent extent);

// While it lives, the guards that this thread records are put down to the node of this name.
class GuardScope {
 public:
  explicit GuardScope(std::string_view node);
  GuardScope(const GuardScope&) = delete;
  ~GuardScope();

 private:
  const std::string_view outer_;
};

// Safe to use from several threads at once.
class Symbols {
 public:
  using Values = std::array<int64_t, Polynomial::kMaxVariables>;

  // The given variables, with these hints.
  explicit Symbols(std::span<const int64_t> hints);

  Extent Given(size_t index);
  Extent Of(const Polynomial& polynomial);

  // Of all variables so far, the given ones first.
  std::vector<int64_t> hints() const;

  // Ends the compilation. A later use that would record a guard is a fault, and throws.
  void Seal() { sealed_ = true; }

  // Derives the variables of a run, once sealed. Returns null if they satisfy the guards, and else
  // the name of a node that needs other extents. It neither locks nor allocates.
  const char* Derive(const int64_t* given, Values& values) const;
  size_t size() const { return hints_.size(); }

 private:
  friend class Extent;
  friend bool Unify(Extent a, Extent b);

  struct Quotient {
    bool operator==(const Quotient&) const = default;

    Polynomial dividend;
    int64_t divisor = 0;
  };
  struct Derived {
    Quotient definition;
    Quotient current;  // In today's variables; empty once this one is replaced.
  };
  struct Bound {
    int64_t value;
    std::string node;
  };
  struct Range {
    Bound least = {std::numeric_limits<int64_t>::min(), {}};
    Bound most = {std::numeric_limits<int64_t>::max(), {}};
  };

  std::unique_lock<std::mutex> Lock();

  // The rest are called with the lock held.
  const Formula* Intern(const Polynomial& polynomial);
  std::optional<Extent> Make(const Polynomial& polynomial);
  Extent Combine(char op, Extent a, Extent b);
  std::optional<Polynomial> Divide(Extent a, Extent b);
  std::optional<Polynomial> DivideDown(const Polynomial& dividend, int64_t divisor);
  void GuardOrder(Extent a, Extent b);
  void GuardAtLeast(const Polynomial& polynomial, int64_t least);
  void Fix(Extent extent);
  void Equate(Extent a, Extent b);
  void Replace(Polynomial::Variable variable, const Polynomial& replacement);

  mutable std::mutex mutex_;
  bool sealed_ = false;
  const size_t given_count_;
  std::vector<int64_t> hints_;
  std::vector<Derived> derived_;
  std::map<Polynomial, Formula> formulas_;
  std::map<Polynomial, Range> guards_;  // Each has no constant, and coprime coefficients.
};

}  // namespace quern

#endif  // QUERN_BASE_IR_SYMBOLS_H_
