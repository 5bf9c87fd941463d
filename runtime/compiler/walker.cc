#include "runtime/compiler/walker.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "runtime/compiler/call.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/compiler/scan.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/sequence_operators.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/refusal.h"

namespace quern {
namespace {

constexpr int64_t kMostNodes = int64_t{1} << 21;

// The executor checks what a call is given.
bool MayBeSequence(const Node& node, size_t input, size_t input_count) {
  if (node.op == "If") return input > 0;
  if (node.op == "Scan")
    return std::cmp_less_equal(input_count - input, node.attributes.Int(kCaptures));
  return IsCalled(node.op);
}

}  // namespace

bool IsCalled(std::string_view op) {
  return op == "Loop" || op == kBlockedScanOp || op == kSliceIndicesOp || IsSequenceOperator(op);
}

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

ValueId Deferred::AddValue(Value value, ValueId built) {
  source.push_back(built);
  deciding.push_back(false);
  return graph.AddValue(std::move(value));
}

ValueRef Deferred::AddSequence(std::string name) {
  return {*sequences.insert(AddValue({std::move(name), {}, nullptr})).first, true};
}

ValueId Deferred::Refer(ValueRef term, const Builder& builder) {
  if (term.deferred || !term.present()) return term.id;
  const auto [stand_in, is_new] = stand_ins.try_emplace(term.id);
  if (!is_new) return stand_in->second;

  // What varies belongs to this stage's variables, and so reaches the next one as an input.
  const Value& value = builder.graph().values[term.id];
  const bool is_plain = value.constant != nullptr && !value.type.shape.varies();
  stand_in->second = AddValue(is_plain ? value : Value{value.name, {}, nullptr}, term.id);
  deciding.back() = value.constant == nullptr && builder.IsKnown(term.id);
  return stand_in->second;
}

Status Walker::CheckRoomFor(const Graph& graph, int64_t times) const {
  if (times <= (kMostNodes - *nodes_walked_) / (std::ssize(graph.nodes) + 1)) return OkStatus();
  return Error(QUERN_OUT_OF_MEMORY,
               "with its subgraphs inlined and unrolled, the graph has more than ", kMostNodes,
               " nodes");
}

StatusOr<ValueRefs> Walker::Walk(const Graph& graph, const ValueRefs& inputs) {
  QUERN_TRY(CheckRoomFor(graph, 1));
  *nodes_walked_ += std::ssize(graph.nodes) + 1;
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

bool Walker::IsComputed(ValueRef value) const {
  return value.present() && !value.deferred && !builder_.IsKnown(value.id);
}

bool Walker::Decides(const Node& node, size_t index, ValueRef input) const {
  if (!IsComputed(input)) return false;
  if (node.op == "Slice" && repeats_ && index < 3) return false;  // See SliceByIndices.
  return node.op == "If" ? index == 0 : IsDecidingInput(node.op, index);
}

StatusOr<ValueRefs> Walker::Apply(const Node& node, const ValueRefs& inputs, const Graph* names) {
  if (node.op == kMappedItemOp && inputs.size() == 2 && node.outputs.size() == 1) {
    if (!inputs[0].deferred) return ValueRefs{inputs[0]};
    return Defer({"SequenceAt", node.name, {}, node.outputs, {}}, inputs, names);
  }
  if (node.op == "Identity" && inputs.size() == 1 && node.outputs.size() == 1 &&
      inputs[0].deferred) {
    return inputs;
  }

  bool waits = IsCalled(node.op);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (deferred_.IsSequence(inputs[i])) {
      if (MayBeSequence(node, i, inputs.size())) continue;
      return Refuse(node, "input ", i, " is a sequence, but must be a tensor");
    }
    // A branch may be chosen before what it captures is ready.
    waits |= Decides(node, i, inputs[i]) || (inputs[i].deferred && (i == 0 || node.op != "If"));
  }
  if (waits) return Defer(node, inputs, names);
  if (node.op == "If") return InlineIf(node, inputs);
  if (node.op == "Scan") return ApplyScan(*this, node, inputs);
  if (node.op == "LinearAttention") return ApplyLinearAttention(*this, node, inputs);
  if (node.op == "Slice" && inputs.size() >= 3 && node.outputs.size() == 1 && inputs[0].present() &&
      (IsComputed(inputs[1]) || IsComputed(inputs[2]))) {
    return SliceByIndices(node, inputs);
  }
  return Emit(node, inputs);
}

StatusOr<ValueRefs> Walker::Emit(const Node& node, const ValueRefs& inputs) {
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
    later.inputs.push_back(deferred_.Refer(inputs[i], builder_));
    if (Decides(node, i, inputs[i])) deferred_.deciding[later.inputs.back()] = true;
  }
  ValueRefs outputs;
  for (const ValueId output : node.outputs) {
    const std::string& name = output != kNoValue ? names->values[output].name : node.name;
    later.outputs.push_back(deferred_.AddValue({name, {}, nullptr}));
    outputs.push_back({later.outputs.back(), true});
  }
  deferred_.graph.nodes.push_back(std::move(later));
  return outputs;
}

StatusOr<ValueRefs> Walker::InlineIf(const Node& node, const ValueRefs& inputs) {
  if (inputs.empty() || !inputs[0].present()) return Refuse(node, "it has no condition");
  const Value& condition = ValueOf(inputs[0]);
  if (condition.type.element != Type::kBool || condition.type.count() != 1) {
    return Refuse(node, "its condition is ", condition.type.Text(), ", but must be one bool");
  }
  QUERN_ASSIGN(const Extents holds, builder_.IntegersOf(inputs[0].id));
  QUERN_ASSIGN(const Graph* branch, Subgraph(node, holds[0] != 0 ? "then_branch" : "else_branch",
                                             inputs.size() - 1, node.outputs.size()));
  return Walk(*branch, {inputs.begin() + 1, inputs.end()});
}

// In a loop, a Slice's bounds tend to differ at each trip while its size seldom does. So the
// executor lists the indices, and what gathers them is compiled only for each size.
StatusOr<ValueRefs> Walker::SliceByIndices(const Node& node, const ValueRefs& inputs) {
  if (!inputs[1].present() || !inputs[2].present()) return Refuse(node, "an input is missing");
  const auto is_given = [&](size_t index) {
    return index < inputs.size() && inputs[index].present();
  };
  const ValueType& type = ValueOf(inputs[0]).type;
  const int64_t count = ValueOf(inputs[1]).type.count();
  if (count > type.rank()) return Refuse(node, "it has ", count, " starts for ", type.Text());

  Shape axes(count), steps(count, 1), extents;
  std::iota(axes.begin(), axes.end(), 0);
  if (is_given(3)) {
    QUERN_ASSIGN(axes, builder_.IntegersOf(inputs[3].id));
  }
  if (is_given(4)) {
    QUERN_ASSIGN(steps, builder_.IntegersOf(inputs[4].id));
  }
  for (int64_t& axis : axes) {
    if (axis < 0) axis += type.rank();
  }
  for (const int64_t axis : axes) {
    if (axis < 0 || axis >= type.rank() || std::ranges::count(axes, axis) != 1) {
      return Refuse(node, "its axes are not different ones of ", type.Text());
    }
    extents.push_back(type.shape[axis]);
  }
  const ValueRefs indices = Defer({kSliceIndicesOp,
                                   node.name,
                                   {},
                                   std::vector<ValueId>(axes.size(), kNoValue),
                                   {{"extents", extents}, {"steps", steps}}},
                                  {inputs[1], inputs[2]});
  ValueRef result = inputs[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    QUERN_ASSIGN(result, Apply("Gather", node, {result, indices[i]}, {{"axis", axes[i]}}));
  }
  return ValueRefs{result};
}

StatusOr<ValueRef> Walker::Integers(const Shape& shape, std::span<const int64_t> values) {
  QUERN_ASSIGN(const ValueId id,
               builder_.AddConstant(
                   {"", {Type::kInt64, shape}, MakeConstant(values.data(), values.size_bytes())}));
  return ValueRef{id};
}

}  // namespace quern
