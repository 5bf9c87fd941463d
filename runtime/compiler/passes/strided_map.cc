#include "runtime/compiler/passes/strided_map.h"

#include <algorithm>
#include <ranges>

#include "base/ir/symbols.h"

namespace quern::passes {
namespace {

// What one step of each loop adds to a position in the result.
Extents PlaceValues(const StridedMap::Loops& loops) {
  Extents extents;
  extents.reserve(loops.size());
  for (const StridedMap::Loop& loop : loops) extents.push_back(loop.extent);
  return DenseStrides(extents);
}

// How many whole `place`s there are in `position`, going by the form of their polynomials. Unlike
// a / b it records nothing, so the rest may be of any size.
Extent WholePlaces(Extent position, Extent place) {
  Symbols* symbols = position.varies() ? position.symbols() : place.symbols();
  if (symbols == nullptr) return position.hint() / place.hint();
  const Polynomial quotient = PolynomialOf(position).DividedBy(PolynomialOf(place)).first;
  const Extent count = quotient.valid() ? symbols->Of(quotient) : Extent(0);
  // Long division makes (n - 1) / n one, and leaves -1.
  return (position - count * place).hint() < 0 ? count - 1 : count;
}

// Whether it takes the first elements of its source, or all of them, as they lie.
bool IsPrefix(const StridedMap& map) {
  return map.loops().size() == 1 && map.loops()[0].stride == 1 && map.offset() == 0;
}

// Whether `whole` is always a multiple of `part`, and a larger one than 1 in the example.
bool IsProperMultiple(Extent whole, Extent part) {
  return part.hint() > 0 && whole.hint() > part.hint() && Divides(part, whole);
}

}  // namespace

StridedMap::StridedMap(const Loops& loops, Extent offset) : offset_(offset) {
  for (const Loop& loop : loops) Append(loop);
}

StridedMap::StridedMap(const Extents& shape, const Extents& strides, Extent offset)
    : offset_(offset) {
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

StridedMap StridedMap::Transposition(const Extents& source, const std::vector<int64_t>& order) {
  return {Permuted(source, order), Permuted(DenseStrides(source), order)};
}

StridedMap StridedMap::Broadcast(const Extents& source, const Extents& result) {
  Extents strides = DenseStrides(source);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] == 1) strides[axis] = 0;
  }
  return {result, strides};
}

Extent StridedMap::count() const {
  Extent product = 1;
  for (const Loop& loop : loops_) product *= loop.extent;
  return product;
}

int64_t StridedMap::SourceOf(int64_t position) const {
  int64_t source = offset_;
  for (const Loop& loop : std::views::reverse(loops_)) {
    const int64_t extent = loop.extent, stride = loop.stride;
    source += position % extent * stride;
    position /= extent;
  }
  return source;
}

// A position in this map's result is a number whose digits are the counters of its loops. The two
// maps make one if the loops of `next` never carry from one digit into another. That check also
// makes the result right however the digits were guessed.
std::optional<StridedMap> StridedMap::Then(const StridedMap& next) const {
  if (IsPrefix(*this) && next.loops_.size() <= QUERN_MAX_RANK) return next;
  if (IsPrefix(next) && next.loops_[0].extent == count() && loops_.size() <= QUERN_MAX_RANK) {
    return *this;
  }

  const Extents places = PlaceValues(loops_);
  Extents lowest(loops_.size(), 0), highest = lowest;
  Extents not_negative;
  // Adds the digits of `step`, so many times, to the lowest and the highest. Gives its stride.
  const auto advance = [&](Extent step, Extent down, Extent up) {
    Extent stride = 0;
    for (size_t k = 0; k < loops_.size() && step != 0; ++k) {
      const Extent digit = WholePlaces(step, places[k]);
      if (digit.varies() || digit.hint() < 0) not_negative.push_back(digit);
      step -= digit * places[k];
      lowest[k] += down * digit;
      highest[k] += up * digit;
      stride += digit * loops_[k].stride;
    }
    return stride;
  };

  StridedMap both;
  both.offset_ = offset_ + advance(next.offset_, 1, 1);
  const auto append = [&](Extent extent, Extent step, bool backwards) {
    both.Append({extent, backwards ? -advance(step, 1 - extent, 0) : advance(step, 0, extent - 1)});
  };
  for (auto [extent, stride] : next.loops_) {
    const bool backwards = stride.hint() < 0;
    const Extent step = backwards ? -stride : stride;
    // A loop that carries at regular intervals is two loops that do not.
    for (const Extent place : places) {
      if (!IsProperMultiple(place, step)) continue;
      const Extent interval = place / step;
      if (!IsProperMultiple(extent, interval)) continue;
      append(extent / interval, place, backwards);
      extent = interval;
    }
    append(extent, step, backwards);
  }
  if (both.loops_.size() > QUERN_MAX_RANK) return std::nullopt;

  for (size_t k = 0; k < loops_.size(); ++k) {
    for (const Extent room : {lowest[k], loops_[k].extent - 1 - highest[k]}) {
      if (room.hint() < 0) return std::nullopt;
      if (room.varies()) not_negative.push_back(room);
    }
  }
  return GuardNotNegative(not_negative) ? std::optional(std::move(both)) : std::nullopt;
}

std::optional<StridedMap> StridedMap::Inverse(Extent source_count) const {
  if (source_count != count()) return std::nullopt;
  const Extents places = PlaceValues(loops_);
  StridedMap inverse;
  for (Extent span = source_count; span != 1;) {
    const auto outermost = std::ranges::find_if(
        loops_, [&](const Loop& loop) { return loop.extent * loop.stride == span; });
    if (outermost == loops_.end()) return std::nullopt;
    inverse.Append({outermost->extent, places[outermost - loops_.begin()]});
    span = outermost->stride;
  }
  return inverse;
}

std::optional<std::vector<StridedMap::Loops>> StridedMap::ByAxis(const Extents& shape) const {
  std::vector<Loops> axes(shape.size());
  auto next = loops_.begin();
  Loop rest = {1, 0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Extent missing = shape[axis]; missing != 1;) {
      if (rest.extent == 1) {
        if (next == loops_.end()) return std::nullopt;
        rest = *next++;
      }
      const bool ends_axis = missing == rest.extent || IsProperMultiple(rest.extent, missing);
      if (!ends_axis && !IsProperMultiple(missing, rest.extent)) return std::nullopt;
      const Extent taken = ends_axis ? missing : rest.extent;
      missing /= taken;
      rest.extent /= taken;
      axes[axis].push_back({taken, rest.stride * rest.extent});
    }
  }
  return axes;
}

std::optional<Extents> StridedMap::StridesFor(const Extents& shape) const {
  const std::optional<std::vector<Loops>> axes = ByAxis(shape);
  if (!axes) return std::nullopt;
  Extents strides;
  for (const Loops& axis : *axes) {
    if (axis.size() > 1) return std::nullopt;
    strides.push_back(axis.empty() ? Extent(0) : axis[0].stride);
  }
  return strides;
}

bool GuardNotNegative(const Extents& numbers) {
  return std::ranges::all_of(numbers, [](Extent number) { return number.hint() >= 0; }) &&
         std::ranges::all_of(numbers, [](Extent number) { return number >= 0; });
}

std::vector<int64_t> InverseOrder(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace quern::passes
