// MatMul, softmax and MatMul as one kernel.

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {
namespace {

// As in kernels/attention.cl.
constexpr int kWidth = 4, kLanes = 8, kKeys = kLanes * kWidth;

// A work-item's sums stay in registers up to here.
constexpr int64_t kLargestHead = 128;

// Where(IsNaN(p), 0, p), which PyTorch's exporters put after the softmax.
bool ZeroesNan(const std::vector<Term>& terms) {
  const Term& last = terms.back();
  if (terms.size() != 4 || last.function != Function::kWhere) return false;
  const Term &condition = terms[last.arguments[0]], &replacement = terms[last.arguments[1]];
  return condition.function == Function::kIsNan && condition.arguments[0] == 0 &&
         replacement.function == Function::kLiteral && replacement.literal == 0 &&
         last.arguments[2] == 0;
}

// With the leading axes of `like`.
Tensor ForEachHead(const Tensor& matrices, const Tensor& like) {
  Shape shape = like.shape;
  std::copy(matrices.shape.end() - 2, matrices.shape.end(), shape.end() - 2);
  return matrices.Broadcast(shape);
}

}  // namespace

std::vector<Variant> AttentionVariants(const Layer& scores, const Layer& softmax,
                                       const Layer& mixture) {
  const Target& target = scores.target;
  const Tensor &logits = scores.epilogue.output, &output = mixture.epilogue.output;
  const int64_t key_count = logits.columns(), query_count = logits.shape[logits.shape.size() - 2];
  const int64_t key_size = scores.inputs[0].columns(), value_size = output.columns();
  const Shape last_axis = {std::ssize(softmax.inputs[0].shape) - 1};
  const bool zero_nan = ZeroesNan(softmax.epilogue.terms);
  if (softmax.anchor->attributes.Ints("axes") != last_axis ||
      softmax.inputs[0].columns() != key_count ||
      (softmax.epilogue.terms.size() > 1 && !zero_nan) ||
      mixture.inputs[0].columns() != key_count || output.rows() != logits.rows() ||
      output.shape[output.shape.size() - 2] != query_count || output.type == Type::kBits ||
      key_size == 0 || key_size % kWidth != 0 || std::max(key_size, value_size) > kLargestHead) {
    return {};
  }

  const int items = GroupSize(target);
  const int64_t key_vectors = key_size / kWidth, value_vectors = DivideUp(value_size, kWidth);
  const int64_t heads = logits.rows() / query_count;
  const auto launch = [=, &target](int item_queries) {
    KernelBuilder kernel(target, "attention.cl", kWidth);
    kernel.Define("ITEMS", items);
    kernel.Define("ITEM_QUERIES", item_queries);
    kernel.Define("KEY_VECTORS", key_vectors);
    kernel.Define("VALUE_VECTORS", value_vectors);
    kernel.Define("ZERO_NAN", zero_nan);
    kernel.Input("q", ForEachHead(scores.inputs[0], logits));
    kernel.Input("k", ForEachHead(scores.inputs[1].Swapped(-1, -2), logits));
    kernel.Input("v", ForEachHead(mixture.inputs[1], mixture.epilogue.output));
    kernel.Expression("score", scores.epilogue);
    kernel.Output(mixture.epilogue);
    const Divisor blocks(DivideUp(query_count, items / kLanes * item_queries));
    return kernel.Finish("attend", {Bytes(blocks), Int(query_count), Int(key_count)},
                         heads * blocks.value * items, items);
  };

  // More queries for each item save loads, once there are groups enough to fill the device.
  const bool many = logits.rows() > int64_t{target.capabilities.compute_units} * 32;
  std::vector<Variant> variants;
  for (const int item_queries : {many ? 2 : 1, many ? 1 : 2}) {
    const int64_t queries = items / kLanes * item_queries;
    const size_t local_bytes =
        16 * ((queries + kKeys) * (key_vectors | 1) + kKeys * value_vectors) +
        20 * queries * (kLanes + 1);
    if (items < kLanes || local_bytes > target.capabilities.local_memory_bytes) continue;
    variants.push_back(
        {absl::StrCat("fused", queries), [=] { return Launches{launch(item_queries)}; }});
  }
  return variants;
}

}  // namespace quern::opencl
