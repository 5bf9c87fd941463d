#include "runtime/capi/model_builder.h"

#include <algorithm>

#include "quern/ops.h"
#include "runtime/onnx/opsets.h"

namespace quern {
namespace {

bool IsAmong(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) != 0;
}

bool IsChannelsLast(std::string_view op) {
  return IsAmong(op, {QUERN_OP_CONV, QUERN_OP_MAX_POOL, QUERN_OP_AVERAGE_POOL, QUERN_OP_BINARIZE,
                      QUERN_OP_BINARY_CONV});
}

// For all others, the first input is the image, and the rest are parameters.
bool TakesImagesOnly(std::string_view op) {
  return IsAmong(op, {"Add", "Concat", "Div", "Max", "Mean", "Min", "Mod", "Mul", "Pow", "Sub",
                      "Sum"}) ||
         IsAmong(op, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Where"}) ||
         IsAmong(op, {"And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"});
}

}  // namespace

Status ModelBuilder::CheckValue(ValueId value) const {
  if (static_cast<size_t>(value) < model_.graph.values.size()) return OkStatus();
  return Error(QUERN_INVALID_ARGUMENT, "the builder has no value ", value);
}

StatusOr<ValueId> ModelBuilder::AddInput(Port port) {
  if (port.name.empty() || !input_names_.insert(port.name).second) {
    return Error(QUERN_INVALID_ARGUMENT, "input \"", port.name, "\" needs a name of its own");
  }
  model_.graph.inputs.push_back(model_.graph.AddValue({port.name, {}, nullptr}));
  model_.inputs.push_back(std::move(port));
  return model_.graph.inputs.back();
}

ValueId ModelBuilder::AddConstant(Value constant) {
  constant.name = absl::StrCat("constant_", model_.graph.values.size());
  return model_.graph.AddValue(std::move(constant));
}

Status ModelBuilder::CheckNode(Node& node) {
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) QUERN_TRY(CheckValue(input));
  }
  if (node.outputs.empty()) return Error(QUERN_INVALID_ARGUMENT, "it has no output");
  if (std::ranges::count(custom_, node.op, &CustomOperator::op) != 0) return OkStatus();
  if (!IsOperator(node.op)) return Error(QUERN_UNSUPPORTED, "there is no such operator");

  // An attribute that is misspelt, or has become an input, would be taken for an absent one.
  for (const auto& [name, value, varying] : node.attributes) {
    if (onnx::IsAttributeName(name)) continue;
    return Error(QUERN_INVALID_ARGUMENT, "no operator has an attribute \"", name, "\"");
  }
  Status status = onnx::CheckAttributeKinds(node);
  if (status.ok()) status = onnx::Upgrade(onnx::kNewestOpset, node, model_.graph);
  return status.ok() ? status : Error(QUERN_INVALID_ARGUMENT, status.message());
}

StatusOr<std::vector<ValueId>> ModelBuilder::AddNode(Node node) {
  if (node.name.empty()) node.name = absl::StrCat(node.op, "_", model_.graph.nodes.size());
  const std::string context = absl::StrCat("node \"", node.name, "\" (", node.op, ")");

  // Recurrent operators have an attribute `layout` of their own, which is a number.
  const std::string layout(node.attributes.Text("layout"));
  if (!layout.empty()) node.attributes.Erase("layout");
  QUERN_TRY(InContext(CheckNode(node), context));
  if (layout.empty() || layout == (IsChannelsLast(node.op) ? "nhwc" : "nchw")) {
    return Append(std::move(node));
  }
  if (layout == "nhwc" || layout == "nchw") return AppendInLayout(std::move(node), layout);
  return Error(QUERN_INVALID_ARGUMENT, context, ": its layout is \"", layout,
               "\", but must be nchw or nhwc");
}

std::vector<ValueId> ModelBuilder::Append(Node node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string name = i == 0 ? node.name : absl::StrCat(node.name, ":", i);
    node.outputs[i] = model_.graph.AddValue({name, {}, nullptr});
  }
  return model_.graph.nodes.emplace_back(std::move(node)).outputs;
}

// Puts reorders around the node. Those between two such nodes cancel when the graph is compiled.
std::vector<ValueId> ModelBuilder::AppendInLayout(Node node, std::string_view layout) {
  const std::string name = node.name;
  const auto reorder = [&](ValueId value, bool to_channels_first) {
    const char* op = to_channels_first ? "ToChannelsFirst" : "ToChannelsLast";
    return Append({op, name, {value}, {kNoValue}, {}})[0];
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId input = node.inputs[i];
    if (input == kNoValue) continue;
    if (TakesImagesOnly(node.op) ? model_.graph.constant(input) == nullptr : i == 0) {
      node.inputs[i] = reorder(input, layout == "nhwc");
    }
  }
  std::vector<ValueId> outputs = Append(std::move(node));
  for (ValueId& output : outputs) output = reorder(output, layout == "nchw");
  return outputs;
}

StatusOr<std::vector<ValueId>> ModelBuilder::Import(const Model& model,
                                                    const CustomOperators& custom,
                                                    std::span<const ValueId> inputs) {
  std::vector<ValueId> numbers(model.graph.values.size(), kNoValue);
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    ValueId& number = numbers[model.graph.inputs[i]];
    if (!inputs.empty()) number = inputs[i];
    if (number == kNoValue) {
      QUERN_ASSIGN(number, AddInput(model.inputs[i]));
    }
    QUERN_TRY(CheckValue(number));
  }
  for (size_t value = 0; value < numbers.size(); ++value) {
    if (numbers[value] == kNoValue)
      numbers[value] = model_.graph.AddValue(model.graph.values[value]);
  }
  const auto renumber = [&](std::vector<ValueId> values) {
    for (ValueId& value : values) value = value != kNoValue ? numbers[value] : kNoValue;
    return values;
  };
  for (const Node& node : model.graph.nodes) {
    model_.graph.nodes.push_back(
        {node.op, node.name, renumber(node.inputs), renumber(node.outputs), node.attributes});
  }
  for (const auto& [port, value] : model.optional_inputs) {
    model_.optional_inputs.push_back({port, numbers[value]});
  }
  if (model_.metadata.empty()) model_.metadata = model.metadata;
  custom_.insert(custom_.end(), custom.begin(), custom.end());
  return renumber(model.graph.outputs);
}

StatusOr<ValueId> ModelBuilder::Find(std::string_view name) const {
  for (size_t value = model_.graph.values.size(); value-- > 0;) {
    if (model_.graph.values[value].name == name) return value;
  }
  return Error(QUERN_NOT_FOUND, "the builder has no value \"", name, "\"");
}

Status ModelBuilder::AddOutput(Port port, ValueId value) {
  QUERN_TRY(InContext(CheckValue(value), "output \"" + port.name + "\""));
  if (port.name.empty() || !output_names_.insert(port.name).second) {
    return Error(QUERN_INVALID_ARGUMENT, "output \"", port.name, "\" needs a name of its own");
  }
  model_.graph.outputs.push_back(value);
  model_.outputs.push_back(std::move(port));
  return OkStatus();
}

}  // namespace quern
