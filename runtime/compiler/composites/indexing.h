// What the decompositions of the indexing composites share with the lowerings of their relatives.
// All come down to rows of a matrix.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_INDEXING_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_INDEXING_H_

#include <cstdint>
#include <string_view>

#include "runtime/compiler/lower/call.h"

namespace quern::ops {

// Checks each tuple on the last axis of `indices`, and gives its row-major place among `extents`.
Tensor FlatIndex(Tensor indices, const Extents& extents);

// Each element's place along one axis, in a tensor that broadcasts to `shape`.
Tensor Coordinate(Emitter& emitter, const Extents& shape, int axis);

// The places in x of the elements that have `indices` as their coordinate on one axis.
Tensor ElementPlaces(Tensor x, Tensor indices, int axis);

// x as a matrix whose rows are counted by its first `axes` axes.
Tensor Rows(Tensor x, int64_t axes);

// Updates those rows.
Tensor Scatter(Tensor x, int64_t axes, Tensor places, Tensor updates, std::string_view reduction);
std::string_view ReductionOf(const Call& c);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_INDEXING_H_
