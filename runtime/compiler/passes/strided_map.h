// Where each element of a moved tensor comes from. Transpositions, slices, broadcasts and reshapes
// are all such maps, and so are most chains of them, which is how a chain becomes one View.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_
#define QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/ir/tensor.h"

namespace quern::passes {

// Takes row-major positions in the result to row-major positions in the source. It has no shape, so
// a reshape leaves it as it is. No tensor may be empty.
class StridedMap {
 public:
  // One of the nested loops that walk the source.
  struct Loop {
    int64_t extent, stride;

    bool operator==(const Loop&) const = default;
  };
  using Loops = std::vector<Loop>;

  StridedMap() = default;
  StridedMap(const Loops& loops, int64_t offset);
  StridedMap(const Shape& shape, const Shape& strides, int64_t offset = 0);

  static StridedMap Identity(int64_t count) { return {{{count, 1}}, 0}; }
  static StridedMap Transposition(const Shape& source, const std::vector<int64_t>& order);
  static StridedMap Broadcast(const Shape& source, const Shape& result);

  int64_t offset() const { return offset_; }

  // The outermost first, and as few as will do.
  const Loops& loops() const { return loops_; }

  int64_t SourceOf(int64_t position) const;

  // This movement and then `next`, if loops can say that.
  std::optional<StridedMap> Then(const StridedMap& next) const;

  // The way back, if each of the source's `count` elements is taken once and no axis is reversed.
  std::optional<StridedMap> Inverse(int64_t count) const;

  // The loops of each axis of the result, unless one straddles two axes.
  std::optional<std::vector<Loops>> ByAxis(const Shape& shape) const;

  bool operator==(const StridedMap&) const = default;

 private:
  void Append(Loop loop);

  Loops loops_;
  int64_t offset_ = 0;
};

// Axis i of the result is axis order[i] of `shape`.
Shape Permuted(const Shape& shape, const std::vector<int64_t>& order);
std::vector<int64_t> InverseOrder(const std::vector<int64_t>& order);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_
