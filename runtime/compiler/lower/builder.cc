#include "runtime/compiler/lower/builder.h"

#include <algorithm>
#include <utility>

#include "base/ir/dead_nodes.h"
#include "base/ir/operator_table.h"
#include "base/ir/symbols.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/emitter.h"
#include "runtime/compiler/lower/halves.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/reference/custom.h"

namespace quern {
namespace {

using ops::Tensor;
using ops::Tensors;

Tensors EmitCustom(const CustomOperator& custom, const ops::Call& call, std::string_view name) {
  Node node = {custom.op, std::string(name), {}, {}, call.attributes};
  node.outputs.resize(call.output_count, kNoValue);
  std::vector<const ValueType*> types;
  for (const Tensor input : call.inputs) {
    node.inputs.push_back(input.id());
    types.push_back(input ? &input.type() : nullptr);
  }
  return call.emitter.AddNode(call.op, call.inputs, call.attributes,
                              ops::PrepareCustom(custom, node, types).outputs);
}

// A model's stray attributes are ignored, as lowerings ignore them; a plugin would decline the
// node.
Attributes KnownAttributes(const ops::Call& call) {
  const OperatorSchema* schema = FindSchema(call.op);
  if (schema == nullptr) return call.attributes;
  Attributes known;
  for (const Attribute& attribute : call.attributes) {
    const bool is_of_output = attribute.name == "shape" || attribute.name == "to";
    if (is_of_output || schema->Knows(attribute)) known.Set(attribute);
  }
  return known;
}

ops::Dispatch DispatchFor(TakesComposite takes) {
  return [takes = std::move(takes)](const ops::Call& call) -> Tensors {
    if (const ops::Lowering* lowering = ops::FindLowering(call.op)) return lowering->lower(call);
    if (const ops::Composite* composite = ops::FindComposite(call.op)) {
      return ops::Negotiate(*composite, call, takes);
    }
    if (ops::FindKernel(call.op) == nullptr) ops::Unsupported("the operator");
    if (FamilyOf(call.op) == Family::kElementwise) return {ops::Elementwise(call.op, call.inputs)};
    return call.emitter.AddKernel(call.op, call.inputs, KnownAttributes(call));
  };
}

StatusOr<ValueId> AddValue(ops::Emitter& emitter, Value value) {
  const std::string name = value.name;
  ValueId id = kNoValue;
  const Status status = ops::CatchRefusal([&] { id = emitter.AddValue(std::move(value)).id(); });
  if (!status.ok()) return InContext(status, absl::StrCat("tensor \"", name, "\""));
  return id;
}

}  // namespace

Builder::Builder(const BuilderOptions& options)
    : custom_(options.custom),
      emitter_(std::make_unique<ops::Emitter>(
          options.memory_limit, options.folds_all, DispatchFor(options.takes_composite),
          [takes = options.takes_composite] { return ops::MultipliesBytes(takes); })) {}

Builder::~Builder() = default;

StatusOr<ValueId> Builder::AddInput(std::string name, ValueType type) {
  QUERN_ASSIGN(const ValueId id, AddValue(*emitter_, {std::move(name), std::move(type), nullptr}));
  emitter_->graph().inputs.push_back(id);
  return id;
}

StatusOr<ValueId> Builder::AddConstant(Value constant) {
  return AddValue(*emitter_, std::move(constant));
}

StatusOr<ValueId> Builder::AddShapeTensor(std::string_view name, const TensorType& type,
                                          const Extents& elements) {
  ValueId id = kNoValue;
  emitter_->BeginSource(name);
  QUERN_TRY(ops::CatchRefusal([&] { id = emitter_->AddShapeTensor(type, elements).id(); }));
  return id;
}

StatusOr<ValueId> Builder::AddFirstPart(ValueId whole, int axis, Extent length) {
  ValueId id = kNoValue;
  emitter_->BeginSource(graph().values[whole].name);
  QUERN_TRY(ops::CatchRefusal([&] {
    const Tensor part = ops::Slice({emitter_.get(), whole}, axis, 0, length);
    emitter_->RoomOf(part) = {whole, axis};
    id = part.id();
  }));
  return id;
}

std::pair<ValueId, ValueId> Builder::GrowthOf(ValueId value) const {
  const ops::Emitter::Room& room = emitter_->RoomOf({emitter_.get(), value});
  return {room.whole, room.grown};
}

bool Builder::IsKnown(ValueId value) const {
  return graph().constant(value) != nullptr ||
         emitter_->ShapeTensorElements({emitter_.get(), value}) != nullptr;
}

StatusOr<Extents> Builder::IntegersOf(ValueId known) const {
  Extents integers;
  QUERN_TRY(ops::CatchRefusal([&] { integers = ops::IntegersOf({emitter_.get(), known}); }));
  return integers;
}

StatusOr<std::vector<ValueId>> Builder::Emit(std::string_view op,
                                             const std::vector<ValueId>& inputs,
                                             const Attributes& attributes, size_t output_count,
                                             std::string_view name) {
  std::vector<ValueId> ids;
  const Status status = ops::CatchRefusal([&] {
    const GuardScope scope(name);
    emitter_->BeginSource(name);
    ops::Call call = {*emitter_, op, {}, attributes, output_count};
    for (const ValueId input : inputs) {
      ops::Require(input >= kNoValue && input < std::ssize(graph().values), "no value ", input);
      call.inputs.emplace_back(emitter_.get(), input);
    }
    const CustomOperator* custom = custom_ != nullptr ? ops::FindCustom(*custom_, op) : nullptr;
    const Tensors outputs = custom ? EmitCustom(*custom, call, name) : ops::ApplyInFloat32(call);
    ops::Require(outputs.size() >= output_count, "it has ", output_count, " outputs, but gives ",
                 outputs.size());
    for (size_t index = 0; index < output_count; ++index) ids.push_back(outputs[index].id());
  });
  if (!status.ok()) return InContext(status, NodeText(op, name));
  return ids;
}

const Graph& Builder::graph() const { return emitter_->graph(); }

const std::vector<RandomDraw>& Builder::draws() const { return emitter_->draws(); }

Graph Builder::Finish(std::vector<ValueId> outputs) && {
  Graph graph = std::move(emitter_->graph());
  graph.outputs = std::move(outputs);
  RemoveDeadNodes(graph);
  return graph;
}

StatusOr<Value> Fold(std::string_view op, const std::vector<Value>& inputs,
                     const Attributes& attributes) {
  Builder builder({.folds_all = true});
  // 16-bit floats are moved as integers, since they would be widened on the way otherwise.
  const bool moves =
      FamilyOf(op) == Family::kMovement || op == QUERN_OP_CONCAT || op == QUERN_OP_GATHER;
  Type half = Type::kUnknown;
  std::vector<ValueId> ids;
  for (Value input : inputs) {
    Type& type = input.type.element;
    if (moves && IsFloat(type) && ElementSize(type) == 2) half = std::exchange(type, Type::kUint16);
    QUERN_ASSIGN(ids.emplace_back(), builder.AddConstant(std::move(input)));
  }
  QUERN_ASSIGN(ids, builder.Emit(op, ids, attributes));
  Value result = builder.graph().values[ids[0]];
  if (half != Type::kUnknown) result.type.element = half;
  if (result.constant == nullptr) return Error(QUERN_INTERNAL, NodeText(op, ""), " does not fold");
  return result;
}

}  // namespace quern
