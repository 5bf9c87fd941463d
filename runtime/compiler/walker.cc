#include "runtime/compiler/walker.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "runtime/compiler/lower/operators.h"
#include "runtime/onnx/model.h"

namespace quern {
namespace {

constexpr int64_t kMostNodes = int64_t{1} << 21;

template <typename... Pieces>
Status Refuse(const Node& node, const Pieces&... pieces) {
  return Error(QUERN_INVALID_ARGUMENT, "node \"", node.name, "\" (", node.op, "): ", pieces...);
}

Status TooManyNodes() {
  return Error(QUERN_OUT_OF_MEMORY, "with each Scan unrolled, the graph has more than ", kMostNodes,
               " nodes");
}

// One number of a Scan's lists, which default to zeros.
int64_t ListItem(const Node& scan, std::string_view list, size_t index) {
  const std::vector<int64_t>& items = scan.attributes.Ints(list);
  return index < items.size() ? items[index] : 0;
}

}  // namespace

StatusOr<const Graph*> Subgraph(const Node& node, std::string_view attribute, size_t inputs,
                                size_t outputs) {
  const auto* graph = node.attributes.Get<std::shared_ptr<const Graph>>(attribute);
  if (graph == nullptr) return Refuse(node, "it has no graph \"", attribute, "\"");
  if ((*graph)->inputs.size() != inputs || (*graph)->outputs.size() < outputs) {
    return Refuse(node, "its ", attribute, " has ", (*graph)->inputs.size(), " inputs and ",
                  (*graph)->outputs.size(), " outputs, but needs ", inputs, " and ", outputs);
  }
  return graph->get();
}

ValueId Deferred::Refer(ValueRef term, const Graph& built) {
  if (term.deferred || !term.present()) return term.id;
  const auto [stand_in, is_new] = stand_ins.try_emplace(term.id, graph.values.size());
  if (is_new) {
    graph.AddValue(built.values[term.id]);
    source.push_back(term.id);
    deciding.push_back(false);
  }
  return stand_in->second;
}

StatusOr<ValueRefs> Walker::Walk(const Graph& graph, const ValueRefs& inputs) {
  nodes_walked_ += static_cast<int64_t>(graph.nodes.size()) + 1;
  if (nodes_walked_ > kMostNodes) return TooManyNodes();
  ValueRefs terms(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) terms[graph.inputs[i]] = inputs[i];

  // Constants are added as they are first read.
  const auto look_up = [&](const std::vector<ValueId>& values) -> StatusOr<ValueRefs> {
    ValueRefs found;
    for (const ValueId value : values) {
      if (value != kNoValue && !terms[value].present() && graph.constant(value) != nullptr) {
        QUERN_ASSIGN(terms[value].id, builder_.AddConstant(graph.values[value]));
      }
      found.push_back(value != kNoValue ? terms[value] : ValueRef());
    }
    return found;
  };
  for (const Node& node : graph.nodes) {
    QUERN_ASSIGN(const ValueRefs operands, look_up(node.inputs));
    QUERN_ASSIGN(const ValueRefs results, Apply(node, operands, &graph));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) terms[node.outputs[i]] = results[i];
    }
  }
  QUERN_ASSIGN(ValueRefs outputs, look_up(graph.outputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].present())
      return Error(QUERN_BAD_FILE, "nothing computes a graph's output ", i);
  }
  return outputs;
}

bool Walker::Decides(const Node& node, size_t index, ValueRef input) const {
  return input.present() && !input.deferred && builder_.graph().constant(input.id) == nullptr &&
         (node.op == "If" ? index == 0 : IsDecidingInput(node.op, index));
}

StatusOr<ValueRefs> Walker::Apply(const Node& node, const ValueRefs& inputs, const Graph* names) {
  bool waits = node.op == "Loop";
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A branch may be chosen before what it captures is ready.
    waits |= Decides(node, i, inputs[i]) || (inputs[i].deferred && (i == 0 || node.op != "If"));
  }
  if (waits) return Defer(node, inputs, names);
  if (node.op == "If") return InlineIf(node, inputs);
  if (node.op == "Scan") return UnrollScan(node, inputs);

  std::vector<ValueId> operands;
  operands.reserve(inputs.size());
  for (const ValueRef input : inputs) operands.push_back(input.id);
  QUERN_ASSIGN(const std::vector<ValueId> results,
               builder_.Emit(node.op, operands, node.attributes, node.outputs.size(), node.name));
  ValueRefs outputs;
  for (const ValueId result : results) outputs.push_back({result});
  return outputs;
}

StatusOr<ValueRef> Walker::Apply(std::string_view op, const Node& origin, const ValueRefs& inputs,
                                 Attributes attributes) {
  const Node node = {std::string(op), origin.name, {}, {kNoValue}, std::move(attributes)};
  QUERN_ASSIGN(const ValueRefs outputs, Apply(node, inputs));
  return outputs[0];
}

ValueRefs Walker::Defer(const Node& node, const ValueRefs& inputs, const Graph* names) {
  Node later = {node.op, node.name, {}, {}, node.attributes};
  for (size_t i = 0; i < inputs.size(); ++i) {
    later.inputs.push_back(deferred_.Refer(inputs[i], builder_.graph()));
    if (Decides(node, i, inputs[i])) deferred_.deciding[later.inputs.back()] = true;
  }
  ValueRefs outputs;
  for (const ValueId output : node.outputs) {
    const std::string& name = output != kNoValue ? names->values[output].name : node.name;
    later.outputs.push_back(deferred_.graph.AddValue({name, {}, nullptr}));
    deferred_.source.push_back(kNoValue);
    deferred_.deciding.push_back(false);
    outputs.push_back({later.outputs.back(), true});
  }
  deferred_.graph.nodes.push_back(std::move(later));
  return outputs;
}

StatusOr<ValueRefs> Walker::InlineIf(const Node& node, const ValueRefs& inputs) {
  if (inputs.empty() || !inputs[0].present()) return Refuse(node, "it has no condition");
  const Value& condition = builder_.graph().values[inputs[0].id];
  if (condition.type.element != Type::kBool || condition.type.count() != 1) {
    return Refuse(node, "its condition is ", condition.type.Text(), ", but must be one bool");
  }
  uint8_t holds = 0;
  QUERN_TRY(condition.constant->Read(&holds));
  QUERN_ASSIGN(const Graph* branch, Subgraph(node, holds != 0 ? "then_branch" : "else_branch",
                                             inputs.size() - 1, node.outputs.size()));
  return Walk(*branch, {inputs.begin() + 1, inputs.end()});
}

StatusOr<ValueRefs> Walker::UnrollScan(const Node& node, const ValueRefs& inputs) {
  const int64_t scanned = node.attributes.Int("num_scan_inputs");
  const int64_t listed = static_cast<int64_t>(inputs.size()) - node.attributes.Int(kCaptures);
  if (scanned < 1 || scanned > listed || !std::ranges::all_of(inputs, &ValueRef::present)) {
    return Refuse(node, "it scans ", scanned, " of ", listed, " inputs, and may leave none out");
  }
  const size_t states = listed - scanned;
  QUERN_ASSIGN(const Graph* body,
               Subgraph(node, "body", inputs.size(), std::max(states, node.outputs.size())));

  // An empty input gets one slice of padding, from which the outputs learn their shapes.
  ValueRefs sequences(inputs.begin() + states, inputs.begin() + listed);
  int64_t length = 0;
  for (int64_t i = 0; i < scanned; ++i) {
    const TensorType type = builder_.graph().type(sequences[i].id);
    int64_t axis = ListItem(node, "scan_input_axes", i);
    if (axis < 0) axis += type.rank();
    if (axis < 0 || axis >= type.rank() || (i > 0 && type.shape[axis] != length)) {
      return Refuse(node, "input ", states + i, " is ", type.Text(),
                    ", which has no such axis to scan, or one of another length");
    }
    length = type.shape[axis];
    if (length != 0) continue;
    Shape pads(2 * type.rank());
    pads[axis] = 1;
    QUERN_ASSIGN(const ValueRef padding, Integers({2 * type.rank()}, pads));
    QUERN_ASSIGN(sequences[i], Apply("Pad", node, {sequences[i], padding}));
  }

  ValueRefs arguments = inputs;
  std::vector<ValueRefs> slices(body->outputs.size() - states);
  const int64_t steps = std::max<int64_t>(length, 1);
  if (steps > kMostNodes / (std::ssize(body->nodes) + 1)) return TooManyNodes();
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t i = 0; i < scanned; ++i) {
      const int64_t place =
          ListItem(node, "scan_input_directions", i) != 0 ? steps - 1 - step : step;
      QUERN_ASSIGN(const ValueRef index, Integers({}, {&place, 1}));
      QUERN_ASSIGN(arguments[states + i], Apply("Gather", node, {sequences[i], index},
                                                {{"axis", ListItem(node, "scan_input_axes", i)}}));
    }
    QUERN_ASSIGN(const ValueRefs results, Walk(*body, arguments));
    if (length != 0) std::copy_n(results.begin(), states, arguments.begin());
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(results[states + i]);
  }

  arguments.resize(states);
  for (size_t i = 0; i < slices.size(); ++i) {
    QUERN_ASSIGN(arguments.emplace_back(), Stack(node, std::move(slices[i]), i, length == 0));
  }
  return arguments;
}

StatusOr<ValueRef> Walker::Stack(const Node& scan, ValueRefs slices, size_t output, bool empty) {
  const int64_t axis = ListItem(scan, "scan_output_axes", output);
  QUERN_ASSIGN(const ValueRef axes, Integers({1}, {&axis, 1}));
  for (ValueRef& slice : slices) {
    QUERN_ASSIGN(slice, Apply("Unsqueeze", scan, {slice, axes}));
  }
  if (empty) {
    QUERN_ASSIGN(const ValueRef zero, Integers({1}, Shape{0}));
    return Apply("Slice", scan, {slices[0], zero, zero, axes});
  }
  if (ListItem(scan, "scan_output_directions", output) != 0) std::ranges::reverse(slices);
  return Apply("Concat", scan, slices, {{"axis", axis}});
}

StatusOr<ValueRef> Walker::Integers(Shape shape, std::span<const int64_t> values) {
  QUERN_ASSIGN(const ValueId id,
               builder_.AddConstant({"",
                                     {Type::kInt64, std::move(shape)},
                                     MakeConstant(values.data(), values.size_bytes())}));
  return ValueRef{id};
}

}  // namespace quern
