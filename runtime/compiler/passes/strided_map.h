// Where each element of a moved tensor comes from. Transpositions, slices, broadcasts and reshapes
// are all such maps, and so are most chains of them, which is how a chain becomes one View.
//
// Extents, strides and offsets may vary. No answer then rests on hints that happen to be equal or
// to divide each other, and "nothing" records no guard.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_
#define QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/ir/extent.h"

namespace quern::passes {

// Takes row-major positions in the result to row-major positions in the source. It has no shape, so
// a reshape leaves it as it is. No tensor may be empty.
class StridedMap {
 public:
  // One of the nested loops that walk the source.
  struct Loop {
    Extent extent, stride;

    bool operator==(const Loop&) const = default;
  };
  using Loops = std::vector<Loop>;

  StridedMap() = default;
  StridedMap(const Loops& loops, Extent offset);
  StridedMap(const Extents& shape, const Extents& strides, Extent offset = 0);

  static StridedMap Identity(Extent count) { return {Loops{{count, 1}}, 0}; }
  static StridedMap Transposition(const Extents& source, const std::vector<int64_t>& order);
  static StridedMap Broadcast(const Extents& source, const Extents& result);

  Extent offset() const { return offset_; }

  // The outermost first, and as few as will do.
  const Loops& loops() const { return loops_; }

  // Only for a map that does not vary.
  int64_t SourceOf(int64_t position) const;

  // This movement and then `next`, if loops can say that.
  std::optional<StridedMap> Then(const StridedMap& next) const;

  // The way back, if each of the source's elements is taken once and no axis is reversed.
  std::optional<StridedMap> Inverse(Extent source_count) const;

  // The loops of each axis of the result, unless one straddles two axes.
  std::optional<std::vector<Loops>> ByAxis(const Extents& shape) const;

  // The stride of each axis, if none needs several loops. It is 0 where the extent is 1.
  std::optional<Extents> StridesFor(const Extents& shape) const;

  bool operator==(const StridedMap&) const = default;

 private:
  Extent count() const;  // Of the result.
  void Append(Loop loop);

  Loops loops_;
  Extent offset_ = 0;
};

// Whether none is negative. Only if so does it record that.
bool GuardNotNegative(const Extents& numbers);

// Axis i of the result is axis order[i] of `list`, a Shape or Extents.
template <typename List>
List Permuted(const List& list, const std::vector<int64_t>& order) {
  List permuted(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) permuted[axis] = list[order[axis]];
  return permuted;
}

std::vector<int64_t> InverseOrder(const std::vector<int64_t>& order);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_STRIDED_MAP_H_
