#include "runtime/onnx/opsets.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_split.h"
#include "runtime/onnx/model.h"

namespace quern::onnx {
namespace {

struct Kind {
  std::string_view description;
  std::string_view attributes;  // In ONNX, a name nearly always has one kind.
};

// In the order of AttributeValue's alternatives. The canonical operators' attributes are here too.
constexpr Kind kKinds[] = {
    {"an integer",
     "align_corners allowzero antialias axis batch_axis batch_dims block_size blocksize ceil_mode "
     "center_point_box chunk_size count_include_pad detect_negative detect_positive dtype end "
     "exclude_outside exclusive fmod group hidden_size input_forget interleaved inverse is_causal "
     "k keepdims kv_num_heads largest layout linear_before_reset narrow noop_with_empty_axes "
     "num_groups num_heads num_outputs num_scan_inputs offset_group onesided output_datatype "
     "output_dtype output_height output_width p periodic precision q_num_heads "
     "qk_matmul_output_mode reverse rotary_embedding_dim sample_size sampling_ratio saturate "
     "select_last_index signed size softmax_precision sorted spatial start stash_type "
     "storage_order time_axis to training_mode transA transB upper value_int "
     "last leaves_rest limit product samples "
     "centered inclusive offset pad_value new_axis bits channels_last unidirectional "
     "dilation v_num_heads exact K N do_rotary opset transBatchA transBatchB "
     "left_window_size right_window_size weight_prepacked across_channels normalize_variance "
     "causal is_packed_batching local_window_size past_present_share_buffer rotary_interleaved "
     "sliding_window_cache smooth_softmax lower zero_empty_rows bins zero transposed "
     "may_quantize"},
    {"a float",
     "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma high lambd low max mean "
     "min momentum out_bias out_scale ratio scale softcap spatial_scale value_float "
     "mask_filter_value fill"},
    {"a string",
     "activation approximate auto_pad coordinate_transformation_mode data_layout direction "
     "equation keep_aspect_ratio_policy mode nearest_mode padding_mode reduction round_mode "
     "rounding_mode update_rule"},
    {"a list of integers",
     "axes border dilations directions ends kernel_shape output_padding output_shape pads perm "
     "pooled_shape scan_input_axes scan_input_directions scan_output_axes scan_output_directions "
     "shape split starts steps strides value_ints qkv_hidden_sizes activation_kinds extents"},
    {"a list of floats", "activation_alpha activation_beta activation_params scales value_floats"},
    {"a list of strings", "activations"},
    {"a tensor", "sparse_value value"},
    {"a graph", "body else_branch then_branch"},
};
static_assert(std::size(kKinds) == std::variant_size_v<AttributeValue>);
constexpr size_t kIntKind = 0, kFloatKind = 1, kIntsKind = 3, kFloatsKind = 4;

std::optional<size_t> KindOf(std::string_view op, std::string_view attribute) {
  static const auto& kKindByName = *[] {
    auto& kinds = *new std::unordered_map<std::string_view, size_t>;  // Threads may outlive main.
    for (size_t kind = 0; kind < std::size(kKinds); ++kind) {
      for (const auto name : absl::StrSplit(kKinds[kind].attributes, ' ')) kinds[name] = kind;
    }
    return &kinds;
  }();
  if (op == "Pad" && attribute == "value") return kFloatKind;
  if (op == "PoolRegions" && attribute == "max") return kIntKind;
  if (op == "ImageScaler" && attribute == "bias") return kFloatsKind;
  if (op == "Crop" && attribute == "scale") return kIntsKind;
  if (op == "com.microsoft::FusedGemm" && attribute.starts_with("activation_")) return kFloatKind;
  const auto found = kKindByName.find(attribute);
  return found != kKindByName.end() ? std::optional(found->second) : std::nullopt;
}

// These have never changed their meaning, so any opset will do.
constexpr std::string_view kUnchangedOperators[] = {
    "Abs",  "Ceil",     "Constant", "Conv",    "Exp",  "Flatten", "Floor",     "Gather",
    "Log",  "Identity", "MatMul",   "Neg",     "Not",  "Relu",    "Sigmoid",   "Reciprocal",
    "Sqrt", "Shape",    "Size",     "MaxPool", "Tanh", "Softmax", "Transpose", "GlobalAveragePool"};

// From `opset` on, `attribute` is the input at `position`.
struct Move {
  std::string_view op;
  int64_t opset;
  std::string_view attribute;
  size_t position;
};

constexpr Move kMoves[] = {
    {"Clip", 11, "min", 1},
    {"Clip", 11, "max", 2},
    {"DFT", 20, "axis", 2},
    {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2},
    {"ReduceL1", 18, "axes", 1},
    {"ReduceL2", 18, "axes", 1},
    {"ReduceLogSum", 18, "axes", 1},
    {"ReduceLogSumExp", 18, "axes", 1},
    {"ReduceMax", 18, "axes", 1},
    {"ReduceMean", 18, "axes", 1},
    {"ReduceMin", 18, "axes", 1},
    {"ReduceProd", 18, "axes", 1},
    {"ReduceSum", 13, "axes", 1},
    {"ReduceSumSquare", 18, "axes", 1},
    {"Slice", 10, "starts", 1},
    {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},
    {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},
    {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1},
    {"Upsample", 9, "scales", 1},
};

Status MoveToInput(const Move& move, int64_t opset, Node& node, Graph& graph) {
  const AttributeValue* attribute = node.attributes.Find(move.attribute);
  if (attribute == nullptr) return OkStatus();
  if (opset >= move.opset || node.input(move.position) != kNoValue) {
    return Error(QUERN_BAD_FILE, "it has the attribute \"", move.attribute,
                 "\", which is an input from opset ", move.opset, " on; the model's opset is ",
                 opset);
  }
  Value value;
  if (const auto* integers = std::get_if<std::vector<int64_t>>(attribute)) {
    value = ListValue(*integers);
  } else if (const auto* reals = std::get_if<std::vector<float>>(attribute)) {
    value = ListValue(*reals);
  } else if (const auto* integer = std::get_if<int64_t>(attribute)) {
    value = node.op == "TopK" ? ListValue(std::vector{*integer}) : ScalarValue(*integer);
  } else {
    value = ScalarValue(std::get<float>(*attribute));
  }
  const bool is_element = std::holds_alternative<float>(*attribute);
  node.attributes.Erase(move.attribute);
  if (value.type.count() == 0 && node.op != "Slice") return OkStatus();  // As good as absent.

  value.name = absl::StrCat(node.name, "/", move.attribute);
  ValueId input = graph.AddValue(value);
  if (is_element) {  // It has to be of the data's type, which is not known yet.
    const ValueId cast = graph.AddValue({value.name + "_cast", {}, nullptr});
    graph.nodes.push_back({"CastLike", value.name, {input, node.input(0)}, {cast}, {}});
    input = cast;
  }
  if (node.inputs.size() <= move.position) node.inputs.resize(move.position + 1, kNoValue);
  node.inputs[move.position] = input;
  return OkStatus();
}

void SetDefault(Node& node, std::string_view attribute, AttributeValue value) {
  if (!node.attributes.Has(attribute)) node.attributes.Set(attribute, std::move(value));
}

void RenameMode(Node& node, std::string_view old_name, std::string name) {
  if (node.attributes.Text("mode") == old_name) node.attributes.Set("mode", std::move(name));
}

void UpgradeUpsample(Node& node) {
  node.op = "Resize";
  node.inputs = {node.input(0), kNoValue, node.input(1)};
  node.attributes.Set("coordinate_transformation_mode", "asymmetric");
  node.attributes.Set("nearest_mode", "quern.legacy");
  RenameMode(node, "bilinear", "linear");
}

// Opset 8's Scan has a batch axis, which makes it a Scan over that axis of today's Scan.
Status UpgradeBatchedScan(Node& node) {
  const int64_t captures = node.attributes.Int(kCaptures);
  if (std::ssize(node.inputs) <= captures || node.inputs[0] != kNoValue) {
    return Error(QUERN_UNSUPPORTED, "opset 8's Scan is supported only without sequence_lens");
  }
  node.inputs.erase(node.inputs.begin());
  if (node.attributes.Has("directions")) {
    node.attributes.Set("scan_input_directions", node.attributes.Ints("directions"));
    node.attributes.Erase("directions");
  }
  Graph body;
  body.values.resize(node.inputs.size() + node.outputs.size());
  body.inputs.resize(node.inputs.size());
  body.outputs.resize(node.outputs.size());
  std::iota(body.inputs.begin(), body.inputs.end(), 0);
  std::iota(body.outputs.begin(), body.outputs.end(), body.inputs.size());
  body.nodes.push_back({"Scan", node.name + "/item", body.inputs, body.outputs, node.attributes});
  node.attributes = {{"num_scan_inputs", std::ssize(node.inputs) - captures},
                     {kCaptures, captures},
                     {"body", std::make_shared<const Graph>(std::move(body))}};
  return OkStatus();
}

Status CheckOpset(int64_t opset, std::string_view op) {
  if (opset == 0) {
    return Error(QUERN_BAD_FILE,
                 "the model does not say which opset it uses, and may be cut short");
  }
  const bool unchanged = std::ranges::count(kUnchangedOperators, op) != 0;
  if (opset <= kNewestOpset && (opset >= kOldestOpset || unchanged)) return OkStatus();
  return Error(QUERN_UNSUPPORTED, "the model's opset is ", opset, ", but quern reads opsets ",
               kOldestOpset, " to ", kNewestOpset, "; convert it with onnx.version_converter");
}

Value NumbersValue(Type element, Shape shape, const void* data) {
  const TensorType type = {element, std::move(shape)};
  return {"", type, MakeConstant(data, type.bytes())};
}

}  // namespace

Value ScalarValue(int64_t number) { return NumbersValue(Type::kInt64, {}, &number); }
Value ScalarValue(float number) { return NumbersValue(Type::kFloat32, {}, &number); }
Value ListValue(const std::vector<int64_t>& numbers) {
  return NumbersValue(Type::kInt64, {std::ssize(numbers)}, numbers.data());
}
Value ListValue(const std::vector<float>& numbers) {
  return NumbersValue(Type::kFloat32, {std::ssize(numbers)}, numbers.data());
}

bool IsAttributeName(std::string_view name) {
  return name == "seed" || KindOf("", name).has_value();  // A seed may be of either kind.
}

Status CheckAttributeKinds(Node& node) {
  for (const auto& [name, value, varying] : node.attributes) {
    const size_t kind = KindOf(node.op, name).value_or(value.index());
    const auto* integer = std::get_if<int64_t>(&value);
    const auto* integers = std::get_if<std::vector<int64_t>>(&value);
    if (kind == kFloatKind && integer != nullptr) {
      node.attributes.Set(name, static_cast<float>(*integer));
    } else if (kind == kFloatsKind && integers != nullptr) {
      node.attributes.Set(name, std::vector<float>(integers->begin(), integers->end()));
    } else if (kind != value.index()) {
      return Error(QUERN_BAD_FILE, "its attribute \"", name, "\" is ",
                   kKinds[value.index()].description, ", but must be ", kKinds[kind].description);
    }
  }
  return OkStatus();
}

Status Upgrade(int64_t opset, Node& node, Graph& graph) {
  QUERN_TRY(CheckOpset(opset, node.op));
  const auto is = [&](std::string_view op, int64_t before = kNewestOpset + 1) {
    return opset < before && node.op == op;
  };
  if (is("DFT", 20)) SetDefault(node, "axis", int64_t{1});
  for (const Move& move : kMoves) {
    if (move.op == node.op) QUERN_TRY(MoveToInput(move, opset, node, graph));
  }

  if (is("Softmax", 13) || is("LogSoftmax", 13) || is("Hardmax", 13)) {
    SetDefault(node, "axis", int64_t{1});
    node.attributes.Set("flatten", int64_t{1});
  } else if (is("Upsample") || is("Resize", 11)) {
    UpgradeUpsample(node);
  } else if (is("Scatter")) {
    node.op = "ScatterElements";
  } else if (is("Split") && node.input(1) == kNoValue) {
    SetDefault(node, "num_outputs", std::ssize(node.outputs));
  } else if (is("Dropout", 12)) {
    node.attributes.Erase("ratio");
  } else if (is("BatchNormalization", 14) && node.outputs.size() > 1) {
    node.attributes.Set("training_mode", int64_t{1});
  } else if (is("HammingWindow", 29)) {
    node.attributes.Set("alpha", 25.0F / 46).Set("beta", 21.0F / 46);
  } else if (is("GridSample", 20)) {
    RenameMode(node, "bilinear", "linear");
    RenameMode(node, "bicubic", "cubic");
  } else if (is("RoiAlign", 16)) {
    SetDefault(node, "coordinate_transformation_mode", "output_half_pixel");
  } else if (is("Attention", 24)) {
    node.attributes.Set("quern.mask_broadcasts", int64_t{1});
  } else if (is("Scan", 9)) {
    return UpgradeBatchedScan(node);
  }
  return OkStatus();
}

}  // namespace quern::onnx
