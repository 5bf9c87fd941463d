#include "runtime/compiler/passes/strided_map.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace quern::passes {
namespace {

// What one step of each loop adds to a position in the result.
Shape PlaceValues(const StridedMap::Loops& loops) {
  Shape extents;
  for (const StridedMap::Loop& loop : loops) extents.push_back(loop.extent);
  return DenseStrides(extents);
}

}  // namespace

StridedMap::StridedMap(const Loops& loops, int64_t offset) : offset_(offset) {
  for (const Loop& loop : loops) Append(loop);
}

StridedMap::StridedMap(const Shape& shape, const Shape& strides, int64_t offset) : offset_(offset) {
  for (size_t axis = 0; axis < shape.size(); ++axis) Append({shape[axis], strides[axis]});
}

void StridedMap::Append(Loop loop) {
  if (loop.extent == 1) return;
  if (!loops_.empty() && loops_.back().stride == loop.extent * loop.stride) {
    loops_.back() = {loops_.back().extent * loop.extent, loop.stride};
  } else {
    loops_.push_back(loop);
  }
}

StridedMap StridedMap::Transposition(const Shape& source, const std::vector<int64_t>& order) {
  return {Permuted(source, order), Permuted(DenseStrides(source), order)};
}

StridedMap StridedMap::Broadcast(const Shape& source, const Shape& result) {
  Shape strides = DenseStrides(source);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] == 1) strides[axis] = 0;
  }
  return {result, strides};
}

int64_t StridedMap::SourceOf(int64_t position) const {
  int64_t source = offset_;
  for (const Loop& loop : std::views::reverse(loops_)) {
    source += position % loop.extent * loop.stride;
    position /= loop.extent;
  }
  return source;
}

// A position in this map's result is a number whose digits are the counters of its loops. The two
// maps make one if the loops of `next` never carry from one digit into another.
std::optional<StridedMap> StridedMap::Then(const StridedMap& next) const {
  const Shape places = PlaceValues(loops_);
  const auto digit = [&](int64_t position, size_t k) {
    return position / places[k] % loops_[k].extent;
  };
  Shape lowest(loops_.size());
  for (size_t k = 0; k < loops_.size(); ++k) lowest[k] = digit(next.offset_, k);
  Shape highest = lowest;

  StridedMap both;
  both.offset_ = SourceOf(next.offset_);
  const auto append = [&](int64_t extent, int64_t step, int sign) {
    for (size_t k = 0; k < loops_.size(); ++k) {
      (sign > 0 ? highest : lowest)[k] += sign * (extent - 1) * digit(step, k);
    }
    both.Append({extent, sign * (SourceOf(step) - offset_)});
  };
  for (auto [extent, stride] : next.loops_) {
    const int64_t step = std::abs(stride);
    const int sign = stride < 0 ? -1 : 1;
    // A loop that carries at regular intervals is two loops that do not.
    for (const int64_t place : places) {
      if (step == 0 || place <= step || place % step != 0) continue;
      const int64_t interval = place / step;
      if (extent <= interval || extent % interval != 0) continue;
      append(extent / interval, place, sign);
      extent = interval;
    }
    append(extent, step, sign);
  }
  for (size_t k = 0; k < loops_.size(); ++k) {
    if (lowest[k] < 0 || highest[k] >= loops_[k].extent) return std::nullopt;
  }
  if (both.loops_.size() > QUERN_MAX_RANK) return std::nullopt;
  return both;
}

std::optional<StridedMap> StridedMap::Inverse(int64_t count) const {
  const Shape places = PlaceValues(loops_);
  StridedMap inverse;
  for (int64_t span = count; span > 1;) {
    const auto outermost = std::ranges::find_if(
        loops_, [&](const Loop& loop) { return loop.extent * loop.stride == span; });
    if (outermost == loops_.end()) return std::nullopt;
    inverse.Append({outermost->extent, places[outermost - loops_.begin()]});
    span = outermost->stride;
  }
  if (count != (loops_.empty() ? 1 : places[0] * loops_[0].extent)) return std::nullopt;
  return inverse;
}

std::optional<std::vector<StridedMap::Loops>> StridedMap::ByAxis(const Shape& shape) const {
  std::vector<Loops> axes(shape.size());
  auto next = loops_.begin();
  Loop rest = {1, 0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t missing = shape[axis]; missing > 1;) {
      if (rest.extent == 1) rest = *next++;
      const int64_t taken = std::min(missing, rest.extent);
      if (std::max(missing, rest.extent) % taken != 0) return std::nullopt;
      missing /= taken;
      rest.extent /= taken;
      axes[axis].push_back({taken, rest.stride * rest.extent});
    }
  }
  return axes;
}

Shape Permuted(const Shape& shape, const std::vector<int64_t>& order) {
  Shape permuted(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) permuted[axis] = shape[order[axis]];
  return permuted;
}

std::vector<int64_t> InverseOrder(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace quern::passes
