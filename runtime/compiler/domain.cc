#include "runtime/compiler/domain.h"

#include <algorithm>
#include <array>
#include <utility>

namespace quern {
namespace {

// The rest of Polynomial::kMaxVariables is for those that compiling derives.
constexpr size_t kMostVariables = 64;

// A number that compiling has fixed so often is no longer tried as a variable. Once may be the
// accident of a small example.
constexpr int kMostFixings = 2;

// Above any extent that a graph may have, and low enough that sums cannot overflow.
constexpr int64_t kLargestVariable = int64_t{1} << 46;

}  // namespace

Domain::Domain(Shape example, std::span<const Domain* const> earlier, std::span<const size_t> free)
    : example_(std::move(example)), numbers_(example_), variable_of_(example_.size(), kConstant) {
  Shape hints;
  for (size_t place = 0; place < example_.size(); ++place) {
    const int64_t number = example_[place];
    const auto differs = [&](const Domain* other) { return other->example_[place] != number; };
    const auto fixed = [&](const Domain* other) { return other->WasFixed(place); };
    const bool is_free = std::ranges::count(free, place) != 0;
    if (number < 2 || number > kLargestVariable ||
        (!is_free && std::ranges::none_of(earlier, differs)) ||
        std::ranges::count_if(earlier, fixed) >= kMostFixings) {
      continue;
    }
    const auto same = std::ranges::find_if(place_of_, [&](size_t first) {
      return example_[first] == number &&
             std::ranges::count(free, first) == std::ranges::count(free, place) &&
             std::ranges::all_of(earlier, [&](const Domain* other) {
               return other->example_[first] == other->example_[place];
             });
    });
    const size_t variable = same - place_of_.begin();
    if (variable == kMostVariables) continue;
    variable_of_[place] = static_cast<int>(variable);
    if (variable < place_of_.size()) continue;
    place_of_.push_back(place);
    hints.push_back(number);
  }
  if (hints.empty()) return;

  symbols_ = std::make_unique<Symbols>(hints);
  for (size_t place = 0; place < example_.size(); ++place) {
    if (variable_of_[place] != kConstant) numbers_[place] = symbols_->Given(variable_of_[place]);
  }
}

Domain Domain::Exact() const {
  Domain exact(example_);
  exact.variable_of_ = variable_of_;
  return exact;
}

void Domain::Seal() {
  if (symbols_ != nullptr) symbols_->Seal();
}

const char* Domain::Check(std::span<const int64_t> numbers, Symbols::Values& values) const {
  if (is_exact()) return std::ranges::equal(numbers, example_) ? nullptr : "";
  for (size_t place = 0; place < numbers.size(); ++place) {
    const int variable = variable_of_[place];
    if (numbers[place] !=
        (variable == kConstant ? example_[place] : numbers[place_of_[variable]])) {
      return "";
    }
  }
  std::array<int64_t, kMostVariables> given;
  for (size_t variable = 0; variable < place_of_.size(); ++variable) {
    given[variable] = numbers[place_of_[variable]];
    if (given[variable] < 2 || given[variable] > kLargestVariable) return "";
  }
  return symbols_->Derive(given.data(), values);
}

const char* Domain::Probe(size_t place, int64_t number, Symbols::Values& values) const {
  if (is_exact() || variable_of_[place] == kConstant) return nullptr;
  const Polynomial polynomial = PolynomialOf(numbers_[place]);
  Shape given;
  for (const size_t first : place_of_) {
    const bool goes_with_it =
        polynomial.Mentions(given.size()) || numbers_[first] == numbers_[place];
    given.push_back(
        std::max<int64_t>(example_[first] + (goes_with_it ? number - example_[place] : 0), 0));
  }
  return symbols_->Derive(given.data(), values);
}

}  // namespace quern
