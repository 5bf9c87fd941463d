// Finds the matrices whose elements depend only on their diagonal, column less row, as those of a
// causal mask do. Such a matrix is known by one element of each diagonal, and elementwise work on
// it can be folded on those alone, however large the matrix would be.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_
#define QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "runtime/compiler/passes/editor.h"

namespace quern::passes {

class DiagonalFinder {
 public:
  explicit DiagonalFinder(Editor& editor) : editor_(editor) {}

  // For a value that broadcasts to a stack of equal matrices of this size: a constant list, from
  // diagonal 1 - rows to diagonal columns - 1, or of one element if they are all the same. Nothing
  // if the value is not known to be such.
  std::optional<Value> Find(ValueId value, int64_t rows, int64_t columns) {
    return Find(value, {rows, columns}, 0);
  }

 private:
  struct Size {
    int64_t rows, columns;
  };

  std::optional<Value> Find(ValueId value, Size size, int depth);
  std::optional<Value> OfConstant(const Value& constant, Size size) const;
  std::optional<Value> OfElementwise(const Node& node, Size size, int depth);
  std::optional<std::vector<Value>> AsPositions(const Node& node, Size size) const;

  Editor& editor_;
  // A model's layers share their mask. By a constant's id or else the value, and the size.
  std::map<std::tuple<uint64_t, ValueId, int64_t, int64_t>, std::optional<Value>> found_;
};

// The value that `value` only repeats or gives leading axes to; itself if there is none.
ValueId WithoutBroadcast(const Editor& editor, ValueId value);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_DIAGONALS_H_
