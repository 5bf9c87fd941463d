// Launches of kernels/gemm.cl.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_GEMM_H_
#define QUERN_PLUGINS_OPENCL_STEPS_GEMM_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/ir/window.h"
#include "plugins/opencl/steps/integer_weights.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/narrow_weights.h"

namespace quern::opencl {

// What turns a product of bits, taken as 0 and 1 in `a`, into one of signs.
struct BitCorrection {
  float weight;   // Of the product.
  Tensor border;  // [class of window][N], which is added.
  // First and last row, then column, whose windows touch no padding.
  std::array<Int, 4> interior;
};

// Both operands are in chunks, and of one type, of which uint8 stands for packed bits. Or else they
// are uint8 and int8, and have zero points.
struct Gemm {
  Tensor a;                  // [batches..., M, K]. With a window, [batches, pixels, channels].
  Tensor b;                  // [batches..., N, K].
  bool b_in_blocks = false;  // See InBlocks. Constants are put so without asking.
  std::optional<VaryingWindow> window = {};
  Epilogue epilogue;                // [batches..., M, N].
  bool batches_interleave = false;  // The epilogue is [M, batches, N] instead.
  std::optional<BitCorrection> bits = {};
  std::optional<ZeroPoints> zero_points = {};
  // What `b` really is. Where products run on tensor cores, only for few rows.
  std::optional<NarrowWeights> narrow = {};
  bool in_parts = false;   // The operands are as three_parts.h has them.
  bool backwards = false;  // As in Layer, as is the next.
  std::optional<Normalization> normalization = {};
  std::optional<Tensor> column_scales = {};  // GemmVariants sets it, for half sums.
};

std::vector<Variant> GemmVariants(const Target& target, const Gemm& gemm);

// Up to so many rows, a product takes as long as reading `b`. Such a one has a variant that shares
// out `b` without tiles, and is the first of GemmVariants.
inline bool AreFewRows(Extent rows) { return !rows.varies() && rows <= 4; }
inline bool IsOneRow(const Tensor& tensor) { return !tensor.rows().varies() && tensor.rows() == 1; }

// Whether products of bits and bytes, or else of floats, run on tensor cores.
bool RunsOnMatrixUnits(const Target& target, bool integers);

// How many elements make a chunk.
int64_t ChunkLength(Type type);

// The tensor itself if its rows are aligned chunks of `type`. If not, a dense copy whose rows are
// padded with zeros, which a launch added to `launches` makes.
Tensor InChunks(const Target& target, const Tensor& tensor, Type type, Launches& launches);

// The tensor in another shape, by way of a copy if it has no strides in that.
Tensor InShape(const Target& target, const Tensor& tensor, const Extents& shape, Type type,
               Launches& launches);

// Ordinary arithmetic is faster with each 4x4 block of `b` transposed, if it consists of such.
bool PrefersBlocks(const Target& target, const Tensor& b);
Tensor InBlocks(const Target& target, const Tensor& b, Launches& launches);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_GEMM_H_
