// Which values of a StageKey's numbers a stage serves.
//
// The first stage of a family is exact, so a model that is always given one shape is compiled for
// that shape alone. In a later one, each number that has been seen to differ is a variable, and
// numbers that have always been equal are the same one. 0 and 1 are never variables, since empty
// tensors and broadcasting change the graph.

#ifndef QUERN_RUNTIME_COMPILER_DOMAIN_H_
#define QUERN_RUNTIME_COMPILER_DOMAIN_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/ir/extent.h"
#include "base/ir/symbols.h"

namespace quern {

class Domain {
 public:
  // For these numbers, after the domains of the family's earlier stages. Those at the places `free`
  // are variables in any case.
  explicit Domain(Shape example, std::span<const Domain* const> earlier = {},
                  std::span<const size_t> free = {});

  bool is_exact() const { return symbols_ == nullptr; }
  const Shape& example() const { return example_; }
  const Extents& numbers() const { return numbers_; }

  // The same domain, but exact: what is left of one for which compiling has failed.
  Domain Exact() const;

  // Ends the compilation.
  void Seal();

  // Null if these numbers satisfy the guards, and `values` are then the variables for them.
  // Otherwise the name of a node that needs others, which is empty if no node is the cause.
  const char* Check(std::span<const int64_t> numbers, Symbols::Values& values) const;

  // The variables if the number at `place` were this one, and those that go with it were changed
  // alike. Returns the name of a node whose guard that fails, or null.
  const char* Probe(size_t place, int64_t number, Symbols::Values& values) const;

 private:
  static constexpr int kConstant = -1;

  bool WasFixed(size_t place) const {
    return variable_of_[place] != kConstant && !numbers_[place].varies();
  }

  Shape example_;
  Extents numbers_;
  std::vector<int> variable_of_;  // By place among the numbers.
  std::vector<size_t> place_of_;  // By variable: the first.
  std::unique_ptr<Symbols> symbols_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_DOMAIN_H_
