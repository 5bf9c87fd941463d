// Launches of the attention kernels, which kernels/attention_problem.cl describes.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/hopper.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {
namespace {

enum Input { kQueries, kKeys, kValues, kBias, kMask, kShift };

// As in kernels/attention_problem.cl.
struct Problem {
  Divisor splits, blocks, queries;
  Int rows, keys, lower, upper;
  Float scale, softcap, fill, late_scale;
};

struct AttentionSize {
  AttentionSize(const Extents& q, const Extents& v)
      : matrices(v[0] * v[1]),
        rows(q[1] / v[1] * q[2]),
        keys(v[2]),
        key_size(q[3]),
        value_size(v[3]) {}

  Extent matrices;  // Of keys.
  Extent rows;      // The queries that share one of them.
  Extent keys;
  int64_t key_size, value_size;
};

// What one work-group takes at a time.
struct Block {
  Extent Groups(const AttentionSize& size) const {
    return size.matrices * DivideUp(size.rows, queries);
  }

  bool matrix;  // Whether it is for kernels/attention_matrix.cl.
  int items, queries, keys;
  int resident = 0;  // With wgmma, how many groups are to share a compute unit.
};

// ---- Blocks

// Larger blocks load less for each product, and suit once they are full and still fill the device.
// `blocks` go from the largest to the smallest.
std::vector<Block> BestFirst(std::vector<Block> blocks, const AttentionSize& size, int64_t groups) {
  const auto suits = [&](const Block& block) {
    return size.rows.hint() > block.queries / 2 && block.Groups(size).hint() >= groups;
  };
  std::reverse(blocks.begin(), std::ranges::find_if(blocks, suits));
  std::ranges::stable_partition(blocks, suits);
  return blocks;
}

std::vector<Block> PortableBlocks(const Target& target, const AttentionSize& size) {
  constexpr int kBlockKeys = 32, kLanes = kBlockKeys / 4;
  constexpr int64_t kMostSums = 32;  // Of a work-item, which keeps two registers for each.
  const int64_t key_vectors = DivideUp(size.key_size, 4);
  const int64_t value_vectors = DivideUp(size.value_size, 4);
  const auto fits = [&](const Block& block) {
    const size_t local_bytes = 16 * block.queries * (key_vectors | 1) +
                               16 * kBlockKeys * (std::max(key_vectors, value_vectors) | 1) +
                               20 * block.queries * (kLanes + 1);
    return block.queries > 0 && local_bytes < target.capabilities.local_memory_bytes &&
           block.queries * RoundUp(size.value_size, kBlockKeys) <= kMostSums * block.items;
  };

  const int items = GroupSize(target);
  std::vector<Block> blocks;
  for (const int item_queries : {4, 2, 1}) {
    const Block block = {false, items, items / kLanes * item_queries, kBlockKeys};
    if (fits(block)) blocks.push_back(block);
  }
  blocks = BestFirst(std::move(blocks), size, int64_t{2} * target.capabilities.compute_units);
  // A driver may allow this kernel a smaller group than the device has.
  const Block last_resort = {false, 2 * kLanes, 2, kBlockKeys};
  if (items > last_resort.items && fits(last_resort)) blocks.push_back(last_resort);
  return blocks;
}

std::vector<Block> MatrixBlocks(const Target& target, const AttentionSize& size) {
  constexpr int kItems = 128;
  constexpr int64_t kLargestHead = 128, kPanelBytes = 128;
  constexpr int64_t kMostRegisters =
      128;  // For a lane's queries and sums; the scores need as many.
  if (std::max(size.key_size, size.value_size) > kLargestHead) return {};
  const auto element = static_cast<int64_t>(ElementSize(target.OperandType()));
  const int64_t key_bytes = RoundUp(size.key_size * element, kPanelBytes);
  const int64_t value_bytes = RoundUp(size.value_size * element, kPanelBytes);
  const auto room = static_cast<int64_t>(target.capabilities.local_memory_bytes);

  std::vector<Block> blocks;
  for (const int queries : {64, 128}) {
    int keys = 64;
    while (keys >= 16 && 2 * keys * (key_bytes + value_bytes) >= room) keys /= 2;
    const int64_t registers = queries * (key_bytes / 4 + size.value_size) / kItems;
    if (keys >= 16 && queries * key_bytes < room && registers <= kMostRegisters) {
      blocks.push_back({true, kItems, queries, keys});
    }
  }
  if (target.capabilities.warpgroup_instructions && element == 2) {
    // One warpgroup to a group, and several groups to a compute unit: one's exponentials then
    // overlap another's products.
    constexpr int kSide = 64;
    const int resident = std::max(key_bytes, value_bytes) > kPanelBytes ? 2 : 4;
    blocks.insert(blocks.begin(), {true, kItems, kSide, kSide, resident});
  }
  return blocks;
}

// Whether the last group of a split joins the sums, which pays for a decoder's few queries.
bool LastJoins(const Target& target, const AttentionSize& size, const Block& block) {
  constexpr int64_t kMostRows = 8;
  return target.capabilities.matrix_instructions && !block.matrix && size.rows.hint() <= kMostRows;
}

// Keys are split among groups when there are too few queries to fill the device.
int64_t DefaultSplits(const Target& target, const AttentionSize& size, const Block& block) {
  // Fewer take less time than joining them does.
  const int64_t least_blocks = LastJoins(target, size, block) ? 2 : 4;
  constexpr int64_t kMostSplits = 64;
  const int64_t units = target.capabilities.compute_units, groups = block.Groups(size).hint();
  if (groups >= units) return 1;
  // Keys that vary while the queries do not are a decoder's cache, which will grow.
  constexpr int64_t kGrownCache = 512;
  int64_t keys = size.keys.hint();
  if (size.keys.varies() && !size.rows.varies()) keys = std::max(2 * keys, kGrownCache);
  const int64_t splits = std::min(2 * units / groups, keys / (least_blocks * block.keys));
  return std::clamp<int64_t>(splits, 1, kMostSplits);
}

// ---- Launches

bool Has(const Layer& layer, Input input) { return layer.anchor->input(input) != kNoValue; }

// A positive scale keeps the scores' order, and so can wait unless something else is done to them.
bool ScalesEarly(const Layer& layer) {
  const Attributes& attributes = layer.anchor->attributes;
  return Has(layer, kBias) || Has(layer, kMask) || attributes.Float("softcap") != 0 ||
         !std::isnormal(attributes.Float("scale")) || attributes.Float("scale") < 0;
}

Problem ProblemOf(const Layer& layer, const AttentionSize& size, const Block& block,
                  int64_t splits) {
  const Attributes& attributes = layer.anchor->attributes;
  return {.splits = Divisor(splits),
          .blocks = Divisor(DivideUp(size.rows, block.queries)),
          .queries = Divisor(layer.inputs[kQueries].shape[2]),
          .rows = size.rows,
          .keys = size.keys,
          .lower = attributes.ExtentOf("lower"),
          .upper = attributes.ExtentOf("upper"),
          .scale = attributes.Float("scale"),
          .softcap = attributes.Float("softcap"),
          .fill = attributes.Float("fill"),
          .late_scale = ScalesEarly(layer) ? 1 : attributes.Float("scale")};
}

// All but how it reads queries, keys and values.
KernelBuilder MakeKernel(const Layer& layer, const AttentionSize& size, const Block& block,
                         int width) {
  const Attributes& attributes = layer.anchor->attributes;
  KernelBuilder kernel(layer.target, block.matrix ? "attention_matrix.cl" : "attention.cl", width);
  kernel.Define("MATRIX", block.matrix);
  if (block.resident > 0) kernel.UseWarpgroups(hopper::RegistersFor(block.resident * block.items));
  kernel.Define("ITEMS", block.items);
  kernel.Define("QUERIES", block.queries);
  kernel.Define("KEYS", block.keys);
  kernel.Define("KEY_SIZE", size.key_size);
  kernel.Define("VALUE_SIZE", size.value_size);
  kernel.Define("EARLY_SCALE", ScalesEarly(layer));
  kernel.Define("CAPPED", attributes.Float("softcap") != 0);
  kernel.Define("BIASED", Has(layer, kBias));
  kernel.Define("MASKED", Has(layer, kMask));
  kernel.Define("SHIFTED", Has(layer, kShift));
  kernel.Define("ZERO_EMPTY_ROWS", attributes.Int("zero_empty_rows"));

  Extents scores = layer.inputs[kQueries].shape;
  scores.back() = size.keys;
  if (Has(layer, kBias)) kernel.Input("bias", layer.inputs[kBias].Broadcast(scores));
  if (Has(layer, kMask)) kernel.Input("mask", layer.inputs[kMask].Broadcast(scores));
  if (Has(layer, kShift)) {
    const Extents& keys = layer.inputs[kKeys].shape;
    const Tensor shifts = *layer.inputs[kShift].Reshaped({keys[0], 1, 1});
    kernel.RowStarts("shift_row", shifts.Broadcast({keys[0], keys[1], 1}), 1);
  }
  kernel.Output(layer.epilogue);
  return kernel;
}

// For attention_matrix.cl, which copies its operands in chunks. Returns the arguments for them.
std::vector<Argument> ReadInChunks(const Layer& layer, KernelBuilder& kernel, Launches& launches) {
  const Type type = layer.target.OperandType();
  const int64_t chunk = ChunkLength(type);
  kernel.DefineElements(type);
  kernel.Define("DEPTH", 8);
  kernel.Define("STAGES", 2);
  kernel.Define("LAG", 0);
  kernel.Define("ASYNC", 1);
  const Tensor q = InChunks(layer.target, layer.inputs[kQueries], type, launches);
  const Tensor k = InChunks(layer.target, layer.inputs[kKeys], type, launches);
  const Tensor v = InChunks(layer.target, layer.inputs[kValues], type, launches);
  kernel.RowStarts("q_row", q, chunk);
  kernel.RowStarts("k_row", k.Slice(2, 0, 1), chunk);
  kernel.RowStarts("v_row", v.Slice(2, 0, 1), chunk);
  return {Reads{q.storage}, Reads{k.storage}, Reads{v.storage}, Int(k.strides[2] / chunk),
          Int(v.strides[2] / chunk)};
}

Launches AttentionLaunches(const Layer& layer, const AttentionSize& size, const Block& block,
                           int64_t splits) {
  const int width = block.matrix ? 2 : 4;
  KernelBuilder kernel = MakeKernel(layer, size, block, width);
  const bool last_joins = splits > 1 && LastJoins(layer.target, size, block);
  kernel.Define("SPLIT", splits > 1);
  kernel.Define("LAST_JOINS", last_joins);

  const Problem problem = ProblemOf(layer, size, block, splits);
  const Grid results(size.matrices * size.rows, size.value_size, width);
  const StorageRef partials = TemporaryStorage(splits * results.rows.value *
                                               (results.vectors.value + 1) * width * sizeof(float));
  std::vector<Argument> arguments = {Bytes(problem)};
  if (Has(layer, kShift)) arguments.emplace_back(Reads{layer.inputs[kShift].storage});
  if (splits > 1) arguments.emplace_back(Writes{partials});
  if (last_joins)
    arguments.emplace_back(Writes{CounterStorage(block.Groups(size) * sizeof(int32_t))});

  Launches launches;
  if (block.matrix) {
    std::ranges::copy(ReadInChunks(layer, kernel, launches), std::back_inserter(arguments));
  } else {
    kernel.Input("q", layer.inputs[kQueries]);
    kernel.Input("k", layer.inputs[kKeys]);
    kernel.Input("v", layer.inputs[kValues]);
  }
  launches.push_back(kernel.Finish(block.matrix ? "attend_on_matrices" : "attend", arguments,
                                   block.Groups(size) * splits * block.items, block.items));
  if (splits > 1 && !last_joins) {
    launches.push_back(kernel.Finish(
        "join_splits", {Bytes(problem), Bytes(results), Reads{partials}}, results.items()));
  }
  return launches;
}

// For a few queries, a copy of the keys and values would take longer than the attention.
bool PrefersMatrixUnits(const Layer& layer, const AttentionSize& size) {
  constexpr int64_t kFewRows = 16;
  const Type type = layer.target.OperandType();
  const auto in_chunks = [&](Input input) {
    return layer.inputs[input].type == type && layer.inputs[input].IsAligned(ChunkLength(type));
  };
  return size.rows.hint() > kFewRows || (in_chunks(kKeys) && in_chunks(kValues));
}

}  // namespace

bool AttentionFits(const Graph& graph, const Node& node, const Target& target) {
  const AttentionSize size(graph.shape(node.inputs[kQueries]), graph.shape(node.inputs[kValues]));
  return !PortableBlocks(target, size).empty();
}

Lowering LowerAttention(const Layer& layer) {
  const Target& target = layer.target;
  const AttentionSize size(layer.inputs[kQueries].shape, layer.inputs[kValues].shape);
  target.GuardNearHint(size.matrices * size.rows, /*unit_work=*/64);
  target.GuardNearHint(size.keys, /*unit_work=*/8);
  std::vector<Block> blocks = PortableBlocks(target, size);
  if (RunsOnMatrixUnits(target, false)) {
    const std::vector<Block> more = MatrixBlocks(target, size);
    blocks.insert(PrefersMatrixUnits(layer, size) ? blocks.begin() : blocks.end(), more.begin(),
                  more.end());
  }

  const auto shared = std::make_shared<const Layer>(layer);
  std::vector<Variant> variants;
  const auto offer = [&](const Block& block, int64_t splits) {
    variants.push_back({absl::StrCat(block.resident > 0 ? "wgmma/"
                                     : block.matrix     ? "mma/"
                                                        : "",
                                     block.queries, "x", block.keys,
                                     splits > 1 ? absl::StrCat("/split", splits) : ""),
                        [=] { return AttentionLaunches(*shared, size, block, splits); }});
  };
  for (const Block& block : blocks) {
    const int64_t splits = DefaultSplits(target, size, block);
    offer(block, splits);
    if (splits > 1) offer(block, 1);
  }
  return {"attention", std::move(variants)};
}

}  // namespace quern::opencl
