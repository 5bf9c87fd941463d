#include "integrations/onnxruntime/support.h"

#include <algorithm>
#include <span>

#include "integrations/onnxruntime/model_writer.h"

namespace quern::ort {
namespace {

// For what ONNX Runtime has not inferred. A trial may fail merely because these do not fit.
constexpr int64_t kTrialExtent = 16;

// The usual ranks, and that of a wider input, such as a convolution's weights.
std::vector<size_t> TrialRanks(const Ort::ConstNode& node) {
  std::vector<size_t> ranks = {4, 3, 2};
  for (const Ort::ConstValueInfo& input : ReadBy(node)) {
    const size_t rank = ShapeOf(input).value_or(Shape()).size();
    if (rank > ranks[0]) ranks.insert(ranks.begin(), rank);
  }
  return ranks;
}

Ort::ConstValueInfo InputOf(const Ort::ConstNode& node, size_t index) {
  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  return index < inputs.size() ? inputs[index] : Ort::ConstValueInfo();
}

bool AlignsCorners(const Ort::ConstNode& resize) {
  Ort::ConstOpAttr attribute;
  std::string mode;
  return resize.GetAttributeByName("coordinate_transformation_mode", attribute).IsOK() &&
         attribute != nullptr && attribute.GetValue(mode).IsOK() && mode == "align_corners";
}

bool MayShrinkByScale(const Ort::ConstNode& resize) {
  const Ort::ConstValueInfo scales = InputOf(resize, 2), sizes = InputOf(resize, 3);
  if (scales == nullptr || sizes != nullptr) return false;
  if (!scales.IsConstantInitializer()) return true;
  return std::ranges::any_of(
      std::span(InitializerOf(scales).GetTensorData<float>(),
                InitializerOf(scales).GetTensorTypeAndShapeInfo().GetElementCount()),
      [](float scale) { return scale < 1; });
}

// The few nodes for which a trial is not enough.
Refusal CheckByRule(const Ort::ConstNode& node) {
  const std::string op = node.GetOperatorType();
  if ((op == "Resize" && AlignsCorners(node) && MayShrinkByScale(node)) ||
      (op == "MaxUnpool" && InputOf(node, 2) != nullptr)) {
    return "quern refuses some of its shapes, for which ONNX has two readings";
  }
  if (op == "Dropout" && InputOf(node, 2) != nullptr && !InputOf(node, 2).IsConstantInitializer()) {
    return "it may be run in training mode";
  }
  if ((op == "MatMul" || op == "Gemm") && ElementTypeOf(InputOf(node, 0)) == QUERN_FLOAT64) {
    return "quern has no fast product of float64";
  }
  return std::nullopt;
}

}  // namespace

Refusal Support::Check(const Ort::ConstNode& node, int64_t opset) {
  if (!node.GetEpName().empty()) return "it is taken already";
  if (excluded_ops_.contains(node.GetOperatorType())) return "the option exclude_ops names it";

  Subgraph alone = {{node}, {}, opset};
  std::vector<Ort::ConstValueInfo> values = ReadBy(node);
  for (const Ort::ConstValueInfo& input : values) {
    if (added_initializers_.Contains(input.GetName())) {
      return "the session's options replace \"" + input.GetName() + "\"";
    }
  }
  for (const Ort::ConstValueInfo& output : WrittenBy(node)) {
    values.push_back(output);
    alone.outputs.push_back(output.GetName());
  }
  const auto foreign = std::ranges::find(values, ValueKind::kForeign, KindOf);
  if (foreign != values.end()) return "the type of \"" + foreign->GetName() + "\" is not supported";
  if (Refusal refusal = CheckByRule(node)) return refusal;

  const std::vector<Ort::AttrNameSubgraph> bodies = node.GetSubgraphs();
  if (!bodies.empty() && !control_flow_) return "this ONNX Runtime cannot fuse control flow";
  for (const auto& [attribute, body] : bodies) {
    for (const Ort::ConstNode& inner : body.GetNodes()) {
      if (const Refusal refusal = Check(inner, opset)) {
        return "in its " + attribute + ", " + inner.GetOperatorType() + ": " + *refusal;
      }
    }
  }
  if (std::ranges::count(values, ValueKind::kInternal, KindOf) != 0) return std::nullopt;
  return bodies.empty() ? CompileForTrial(alone) : Check(alone);
}

Refusal Support::Check(const Subgraph& subgraph) {
  try {
    WriteModel(subgraph).Load();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

Refusal Support::CompileForTrial(const Subgraph& subgraph) const {
  Refusal refusal;
  for (const size_t rank : TrialRanks(subgraph.nodes[0])) {
    bool guessed_rank = false, guessed_extent = false;
    const auto trial_shape = [&](const Ort::ConstValueInfo& input) {
      guessed_rank |= !ShapeOf(input);
      guessed_extent |= !StaticShapeOf(input);
      Shape shape = ShapeOf(input).value_or(Shape(rank, -1));
      std::ranges::replace_if(shape, [](int64_t extent) { return extent < 0; }, kTrialExtent);
      return shape;
    };
    std::optional<Graph> graph;
    try {
      graph = WriteModel(subgraph, {.trial_shape = trial_shape}).Load();
      const Program program(engine_, *graph);
      return std::nullopt;
    } catch (const Error& error) {
      if (!graph || !guessed_extent) return error.what();
      if (error.code() == QUERN_UNSUPPORTED) refusal = error.what();
    } catch (const Ort::Exception& error) {
      return error.what();
    }
    if (!guessed_rank) break;
  }
  return refusal;
}

}  // namespace quern::ort
