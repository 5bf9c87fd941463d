// A fused group of nodes whose tensors have storage, and the ways of running each kind.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_LAYER_H_
#define QUERN_PLUGINS_OPENCL_STEPS_LAYER_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/ir/graph.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"
#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

using Launches = std::vector<Launch>;

// Of each row of a product's result, in the product's own launch.
struct Normalization {
  float epsilon;
  bool centered;
  bool keeps_input;  // Whether other layers read that result, which must then be stored too.
  Epilogue epilogue;
};

struct Layer {
  const Graph& graph;
  const Target& target;
  const Node* anchor;          // Null where there is only an expression.
  std::vector<Tensor> inputs;  // The anchor's.
  Epilogue epilogue;
  std::vector<StorageRef> other_outputs = {};  // The anchor's after its first. They are dense.
  // Whether a product is to start at its last rows. If the layer before ended there, the device's
  // cache still holds them.
  bool backwards = false;
  std::optional<Normalization> normalization = {};  // Only if TakesNormalization.
};

// The first input around the anchor's attribute `axes`.
inline ExtentSplit LinesOf(const Layer& layer) {
  const Shape& axes = layer.anchor->attributes.Ints("axes");
  const Extents& shape = layer.inputs[0].shape;
  return axes.empty() ? SplitAt(shape, 0, 0) : SplitAt(shape, axes.front(), axes.back() + 1);
}

struct Variant {
  std::string name;
  std::function<Launches()> launches;  // Most variants are never asked for them.
  double microseconds = 0;             // A guess.
};

struct Lowering {
  std::string implementation;
  std::vector<Variant> variants;  // The default first.
  bool tunable = true;            // If not, the others are only for devices that it does not fit.
};

inline Lowering OneWay(std::string implementation, Launches launches) {
  return {std::move(implementation), {{"", [all = std::move(launches)] { return all; }}}};
}

// The same variants, each between two more lists of launches.
inline std::vector<Variant> Between(const Launches& before, std::vector<Variant> variants,
                                    const Launches& after = {}) {
  for (Variant& variant : variants) {
    variant.launches = [before, middle = std::move(variant.launches), after] {
      Launches all = before;
      for (const Launches& part : {middle(), after})
        all.insert(all.end(), part.begin(), part.end());
      return all;
    };
  }
  return variants;
}

Lowering LowerMap(const Layer& layer);  // Expressions, views, casts and binarization.
Lowering LowerConcat(const Layer& layer);
Lowering LowerPad(const Layer& layer);
Lowering LowerUpdateSlice(const Layer& layer);
Lowering LowerLookup(const Layer& layer);  // Gathers and Resample.
Lowering LowerLines(const Layer& layer);   // Reductions, softmax and normalisation.
Lowering LowerNormalize(const Layer& layer);
Lowering LowerNoise(const Layer& layer);
Lowering LowerArithmetic(const Layer& layer);
Lowering LowerFold(const Layer& layer);  // Scans, and the reductions that LowerLines lacks.
Lowering LowerTopK(const Layer& layer);
Lowering LowerFlatIndex(const Layer& layer);
Lowering LowerScatter(const Layer& layer);
Lowering LowerNonZero(const Layer& layer);
Lowering LowerSelectBoxes(const Layer& layer);
Lowering LowerDistinctRows(const Layer& layer);
Lowering LowerGridSample(const Layer& layer);
Lowering LowerPoolRegions(const Layer& layer);
Lowering LowerMaxPoolIndices(const Layer& layer);
Lowering LowerIota(const Layer& layer);
Lowering LowerLiteral(const Layer& layer);
Lowering LowerPool(const Layer& layer);
Lowering LowerDepthwise(const Layer& layer);
Lowering LowerConv(const Layer& layer);
Lowering LowerMatMul(const Layer& layer);
Lowering LowerIntegerConv(const Layer& layer);
Lowering LowerIntegerMatMul(const Layer& layer);
Lowering LowerNarrowConv(const Layer& layer);
Lowering LowerNarrowMatMul(const Layer& layer);
Lowering LowerNarrowGather(const Layer& layer);
Lowering LowerBinaryConv(const Layer& layer);
Lowering LowerAttention(const Layer& layer);
Lowering LowerRecurrent(const Layer& layer);

// Whether it is an elementwise node that LowerArithmetic takes.
bool IsArithmetic(const Graph& graph, const Node& node);

// Why a node that gathers, scatters or lists by indices is not taken; empty if it is, or is none.
std::string IndexingDeclineReason(const Graph& graph, const Node& node);

// Why a composite with narrow weights is not taken; empty if it is.
std::string NarrowDeclineReason(const Graph& graph, const Node& node, const Target& target);

// Whether a product's launch can normalise its rows.
bool TakesNormalization(const Layer& layer);

// Whether the device has room for an attention's heads.
bool AttentionFits(const Graph& graph, const Node& node, const Target& target);

// None if the convolution is not of a kind that gains.
std::vector<Variant> FewChannelVariants(const Layer& layer);
std::vector<Variant> WinogradVariants(const Layer& layer);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_LAYER_H_
