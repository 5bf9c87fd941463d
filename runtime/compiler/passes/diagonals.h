// Finds the matrices whose elements depend only on their diagonal, column less row, as those of a
// causal mask do. Such a matrix is known by its runs of equal diagonals, and elementwise work on it
// can be folded on one element of each run, however large the matrix is and whether or not its
// extents vary.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_
#define QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/compiler/passes/editor.h"
#include "runtime/compiler/passes/ramps.h"

namespace quern::passes {

// The first run has no beginning and the last no end. Neighbours differ.
struct Diagonals {
  Type element;
  std::vector<std::string> runs;  // The bytes of each one's element.
  Extents starts;                 // The first diagonal of each but the first run, ascending.
};

class DiagonalFinder {
 public:
  explicit DiagonalFinder(const Editor& editor) : editor_(editor), ramps_(editor) {}

  // For a value that broadcasts to a stack of equal matrices in `shape`, which has at least its
  // rank. Nothing if the value is not known to be such.
  std::optional<Diagonals> Find(ValueId value, const Extents& shape, int depth = 0);

 private:
  // These are for a value in its own shape.
  const std::optional<Diagonals>& OfSource(ValueId source, int depth);
  std::optional<Diagonals> OfComparison(const Node& node);
  std::optional<Diagonals> OfElementwise(const Node& node, int depth);

  const Editor& editor_;
  RampFinder ramps_;
  // A model's layers share their mask, a constant one under several values.
  std::map<ValueId, std::optional<Diagonals>> computed_;
  std::map<std::tuple<uint64_t, Type, Shape>, std::optional<Diagonals>> constants_;
};

// The value that `value` only repeats or gives leading axes to; itself if there is none.
ValueId WithoutBroadcast(const Editor& editor, ValueId value);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_
