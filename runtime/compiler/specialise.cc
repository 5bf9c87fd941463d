#include "runtime/compiler/specialise.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/ir/dead_nodes.h"
#include "quern/ops.h"
#include "runtime/compiler/lower/shape_tensors.h"
#include "runtime/compiler/walker.h"
#include "runtime/onnx/model.h"

namespace quern {
namespace {

class Specialiser {
 public:
  Specialiser(const Routine& routine, const BuilderOptions& options)
      : routine_(routine),
        walker_(options, routine.repeats),
        builder_(walker_.builder()),
        later_(walker_.deferred()) {}

  StatusOr<Specialised> Run(std::span<const Argument> inputs) && {
    ValueRefs terms;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].type.element == kSequenceType) {
        terms.push_back(later_.AddSequence(routine_.graph.values[routine_.graph.inputs[i]].name));
        called_registers_.emplace(terms.back().id, i);
      } else {
        QUERN_ASSIGN(terms.emplace_back().id, AddInput(i, inputs[i]));
      }
    }
    QUERN_ASSIGN(const ValueRefs outputs, walker_.Walk(routine_.graph, terms));

    Call rest;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Register output = inputs.size() + i;
      if (later_.IsSequence(outputs[i])) {
        Call& copy = wiring_.calls.emplace_back();
        copy.kind = Call::kOperator;
        copy.op = "Identity";
        copy.inputs = {RegisterOf(outputs[i].id)};
        copy.outputs = {output};
      } else if (outputs[i].deferred) {
        later_.graph.outputs.push_back(outputs[i].id);
        rest.outputs.push_back(output);
      } else if (!AddGrowth(inputs, i, outputs[i].id)) {
        AddResult(outputs[i].id, output);
      }
    }
    if (!rest.outputs.empty()) QUERN_TRY(AddCalls(std::move(rest)));
    wiring_.draws = builder_.draws();
    return Specialised{std::move(builder_).Finish(results_), std::move(wiring_)};
  }

 private:
  StatusOr<ValueId> AddInput(Register index, const Argument& input) {
    const std::string& name = routine_.graph.values[routine_.graph.inputs[index]].name;
    if (input.room) return AddInputWithRoom(index, name, input);
    const bool varies = input.numbers.varies();
    if (varies && routine_.deciding[index]) {
      return builder_.AddShapeTensor(name, input.type, input.numbers);
    }
    const ValueType type = {input.type.element, varies ? input.numbers : Extents(input.type.shape)};
    if (routine_.deciding[index] || input.type.count() == 0) {
      return builder_.AddConstant({name, type, MakeConstant(input.elements, input.type.bytes())});
    }
    wiring_.inputs.push_back(index);
    if (input.strides.empty()) {
      QUERN_ASSIGN(const ValueId value, builder_.AddInput(name, type));
      registers_.emplace(value, index);
      return value;
    }
    QUERN_ASSIGN(const ValueId span, builder_.AddInput(name, {input.type.element, {input.Span()}}));
    const Attributes view = {
        {"shape", input.type.shape}, {"strides", input.strides}, {"offset", input.Origin()}};
    QUERN_ASSIGN(const auto viewed, builder_.Emit(QUERN_OP_VIEW, {span}, view, 1, name));
    return viewed[0];
  }

  StatusOr<ValueId> AddInputWithRoom(Register index, const std::string& name,
                                     const Argument& input) {
    wiring_.inputs.push_back(index);
    ValueType whole = {input.type.element, input.numbers.Part(0, input.type.rank())};
    const Extent length = std::exchange(whole.shape[input.room->axis], input.numbers.back());
    QUERN_ASSIGN(const ValueId value, builder_.AddInput(name, whole));
    wholes_.emplace(value, index);
    return builder_.AddFirstPart(value, input.room->axis, length);
  }

  // Whether that output of the routine has been appended to the input that has room for it.
  bool AddGrowth(std::span<const Argument> inputs, size_t output, ValueId value) {
    const auto [whole, grown] = builder_.GrowthOf(value);
    if (grown == kNoValue) return false;
    const Register input = wholes_.at(whole);
    const Room& room = *inputs[input].room;
    if (room.output != routine_.output_places[output]) return false;
    wiring_.growths.push_back({results_.size(), input, builder_.graph().shape(value)[room.axis]});
    results_.push_back(grown);
    wiring_.outputs.push_back(static_cast<Register>(inputs.size() + output));
    return true;
  }

  void AddResult(ValueId value, Register destination) {
    results_.push_back(value);
    wiring_.outputs.push_back(destination);
    registers_.emplace(value, destination);
  }

  Register NewLocal() {
    return routine_.graph.inputs.size() + routine_.graph.outputs.size() + wiring_.local_count++;
  }

  // Where calls find a value that the static graph or an earlier call gives.
  Register RegisterOf(ValueId deferred) {
    if (deferred == kNoValue) return kNoRegister;
    const ValueId built = later_.source[deferred];
    if (built == kNoValue) return called_registers_.at(deferred);
    if (!registers_.contains(built)) AddResult(built, NewLocal());
    return registers_.at(built);
  }

  // If the value is an input whose room this stage has not used, the rest may. Else no register.
  Register InputWithRoomOf(ValueId deferred) const {
    const ValueId built = later_.source[deferred];
    if (built == kNoValue || later_.deciding[deferred]) return kNoRegister;
    const auto [whole, grown] = builder_.GrowthOf(built);
    return whole != kNoValue && grown == kNoValue ? wholes_.at(whole) : kNoRegister;
  }

  bool IsReady(ValueId deferred) const {
    return deferred == kNoValue || later_.source[deferred] != kNoValue ||
           called_registers_.contains(deferred);
  }

  // As Routine::varying has it, for an input of the rest.
  StatusOr<std::vector<bool>> WhatVaries(ValueId deferred) const {
    const ValueId built = later_.source[deferred];
    if (built == kNoValue) return std::vector<bool>();
    Extents numbers = builder_.graph().shape(built);
    if (later_.deciding[deferred]) {
      // A count that is computed from data can be expected to vary. One that is given may not.
      if (!builder_.IsKnown(built)) {
        const bool is_given = std::ranges::count(builder_.graph().inputs, built) != 0;
        return std::vector(ops::kMaxShapeTensorElements, !is_given);
      }
      QUERN_ASSIGN(numbers, builder_.IntegersOf(built));
    }
    std::vector<bool> varies;
    for (const Extent number : numbers) varies.push_back(number.varies());
    return varies;
  }

  Status AddCalls(Call rest) {
    Graph& graph = later_.graph;
    RemoveDeadNodes(graph);
    std::vector<Node> waiting;
    for (Node& node : graph.nodes) {
      if (IsCalled(node.op) &&
          std::ranges::all_of(node.inputs, [&](ValueId input) { return IsReady(input); })) {
        QUERN_TRY(AddCall(node, rest));
      } else {
        waiting.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(waiting);
    if (rest.outputs.empty()) return OkStatus();

    const std::vector<bool> needed = RemoveDeadNodes(graph);
    Routine routine = {.graph = std::move(graph), .repeats = routine_.repeats};
    for (ValueId value = 0; std::cmp_less(value, needed.size()); ++value) {
      if (!needed[value] || routine.graph.constant(value) != nullptr || !IsReady(value)) continue;
      routine.graph.inputs.push_back(value);
      routine.deciding.push_back(later_.deciding[value]);
      QUERN_ASSIGN(routine.varying.emplace_back(), WhatVaries(value));
      const Register with_room = InputWithRoomOf(value);
      rest.inputs.push_back(with_room != kNoRegister ? with_room : RegisterOf(value));
    }
    for (const Register output : rest.outputs) {
      routine.output_places.push_back(
          routine_.output_places[output - routine_.graph.inputs.size()]);
    }
    rest.routine = MakeRoutine(std::move(routine));
    wiring_.calls.push_back(std::move(rest));
    return OkStatus();
  }

  Status AddCall(const Node& node, Call& rest) {
    Call call;
    call.op = node.op;
    call.name = node.name;
    call.attributes = node.attributes;
    call.attributes.Erase("body");
    if (node.op == "Loop") {
      call.kind = Call::kLoop;
      const size_t listed = node.inputs.size() - node.attributes.Int(kCaptures);
      if (listed < 2 || listed > node.inputs.size() ||
          std::count(node.inputs.begin() + 2, node.inputs.end(), kNoValue) != 0) {
        return Refuse(node, "it lacks an input");
      }
      call.carried_count = listed - 2;
      QUERN_TRY(AddBody(node, 1 + std::max(call.carried_count, node.outputs.size()), call));
    } else if (node.op == kBlockedScanOp) {
      call.kind = Call::kScan;
      call.carried_count = node.outputs.size() - node.attributes.Ints("scan_output_axes").size();
      QUERN_TRY(AddBody(node, node.outputs.size(), call));
    } else {
      call.kind = Call::kOperator;
      for (const ValueId input : node.inputs) call.inputs.push_back(RegisterOf(input));
    }
    for (const ValueId output : node.outputs) {
      call.outputs.push_back(TakeOutput(output, rest));
      called_registers_.emplace(output, call.outputs.back());
    }
    wiring_.calls.push_back(std::move(call));
    return OkStatus();
  }

  // Gives a loop its routine and inputs. Captured constants become the body's own, so that plugins
  // can pack them.
  Status AddBody(const Node& node, size_t output_count, Call& loop) {
    QUERN_ASSIGN(const Graph* given, Subgraph(node, "body", node.inputs.size(), output_count));
    const size_t listed = node.inputs.size() - node.attributes.Int(kCaptures);
    Graph body = *given;
    body.inputs.clear();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (i >= listed && later_.graph.constant(node.inputs[i]) != nullptr) {
        body.values[given->inputs[i]] = later_.graph.values[node.inputs[i]];
      } else {
        body.inputs.push_back(given->inputs[i]);
        loop.inputs.push_back(RegisterOf(node.inputs[i]));
      }
    }
    RemoveDeadNodes(body);
    loop.routine = MakeRoutine({.graph = std::move(body), .repeats = true});
    return OkStatus();
  }

  // A call writes an output of the routine itself, and spares the rest a copy.
  Register TakeOutput(ValueId value, Call& rest) {
    std::vector<ValueId>& outputs = later_.graph.outputs;
    const auto output = std::ranges::find(outputs, value);
    if (output == outputs.end()) return NewLocal();
    const auto destination = rest.outputs.begin() + (output - outputs.begin());
    const Register taken = *destination;
    rest.outputs.erase(destination);
    outputs.erase(output);
    return taken;
  }

  const Routine& routine_;
  Walker walker_;
  Builder& builder_;
  Deferred& later_;

  Wiring wiring_;
  std::vector<ValueId> results_;                            // The static graph's outputs.
  std::unordered_map<ValueId, Register> registers_;         // By the Builder's values.
  std::unordered_map<ValueId, Register> wholes_;            // Of inputs with room, likewise.
  std::unordered_map<ValueId, Register> called_registers_;  // By deferred values.
};

}  // namespace

StatusOr<Specialised> Specialise(const Routine& routine, std::span<const Argument> inputs,
                                 const BuilderOptions& options) {
  return Specialiser(routine, options).Run(inputs);
}

}  // namespace quern
