#include "runtime/executor/program.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "base/ir/dead_nodes.h"
#include "base/os/fork.h"

namespace quern {
namespace {

// Makes ordinary inputs of optional ones.
Status OverrideDefaults(const std::vector<std::string>& names, Model& model) {
  std::vector<Port> ports;
  ports.reserve(model.optional_inputs.size());
  for (const OptionalInput& input : model.optional_inputs) ports.push_back(input.port);
  const Ports optional("optional input", std::move(ports));
  for (const std::string& name : names) {
    QUERN_ASSIGN(const size_t index, optional.Find(name.c_str()));
    const auto& [port, id] = model.optional_inputs[index];
    Value& value = model.graph.values[id];
    if (std::ranges::count(model.inputs, name, &Port::name) != 0) {
      return Error(QUERN_INVALID_ARGUMENT, "input \"", name, "\" would be bound twice");
    }
    value = {value.name, {}, nullptr};
    model.graph.inputs.push_back(id);
    model.inputs.push_back(port);
  }
  return OkStatus();
}

// An optional input may be fixed to any shape, whatever the model declares.
Status FixInputs(const std::vector<Value>& fixed, Model& model) {
  Graph& graph = model.graph;
  std::vector<Port> ports = model.inputs;
  std::vector<ValueId> values = graph.inputs;
  for (const auto& [port, value] : model.optional_inputs) {
    ports.push_back({port.name, port.type, std::nullopt, {}});
    values.push_back(value);
  }
  const Ports inputs("input", std::move(ports));
  for (const Value& value : fixed) {
    QUERN_ASSIGN(const size_t index, inputs.Find(value.name.c_str()));
    QUERN_TRY(CheckInput(inputs[index], value.type));
    graph.values[values[index]] = value;
  }
  return OkStatus();
}

StatusOr<std::vector<Port>> ChooseOutputs(const std::vector<std::string>& names, Model& model) {
  if (names.empty()) return model.outputs;
  Graph& graph = model.graph;
  std::map<std::string_view, ValueId> values;
  for (size_t value = 0; value < graph.values.size(); ++value) {
    values[graph.values[value].name] = value;
  }
  for (size_t i = 0; i < model.outputs.size(); ++i)
    values[model.outputs[i].name] = graph.outputs[i];

  std::vector<Port> ports;
  graph.outputs.clear();
  for (const std::string& name : names) {
    const auto value = values.find(name);
    if (value == values.end() || name.empty()) {
      return Error(QUERN_NOT_FOUND, "the graph has no value \"", name, "\" to give as an output");
    }
    graph.outputs.push_back(value->second);
    ports.emplace_back().name = name;
  }
  return ports;
}

}  // namespace

StatusOr<std::shared_ptr<Program>> Program::Create(std::shared_ptr<Engine> engine,
                                                   const Model& model, ProgramOptions options) {
  QUERN_ASSIGN(Compiler compiler, Compiler::Create(engine, std::move(options.custom)));
  auto program = std::make_shared<Program>(std::move(engine), std::move(compiler));
  QUERN_TRY(program->Tailor(model, options));
  QUERN_TRY(program->CompileAhead());
  return program;
}

Program::Program(std::shared_ptr<Engine> engine, Compiler compiler)
    : engine_(std::move(engine)),
      device_(engine_->device()),
      stages_(std::move(compiler), engine_->options().Int("plan_limit")) {}

Status Program::Tailor(Model model, const ProgramOptions& options) {
  QUERN_TRY(OverrideDefaults(options.overridden, model));
  QUERN_TRY(FixInputs(options.fixed, model));
  QUERN_ASSIGN(std::vector<Port> outputs, ChooseOutputs(options.outputs, model));
  outputs_ = Ports("output", std::move(outputs));

  Graph& graph = model.graph;
  std::vector<size_t> open;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (graph.constant(graph.inputs[i]) == nullptr) open.push_back(i);
  }
  const std::vector<bool> needed = RemoveDeadNodes(graph);
  std::vector<Port> inputs;
  const std::vector<ValueId> declared = std::exchange(graph.inputs, {});
  for (const size_t i : open) {
    if (needed[declared[i]]) {
      graph.inputs.push_back(declared[i]);
      needed_inputs_.push_back(inputs.size());
    }
    inputs.push_back(model.inputs[i]);
  }
  inputs_ = Ports("input", std::move(inputs));
  SeparateAllCounts(graph);
  main_ = MakeRoutine({std::move(graph)});
  return OkStatus();
}

Status Program::CompileAhead() {
  std::vector<Argument> inputs;
  for (const size_t index : needed_inputs_) {
    const std::optional<TensorType> type = StaticType(inputs_[index]);
    if (!type) return OkStatus();
    inputs.emplace_back().type = *type;
  }
  while (true) {
    const std::shared_ptr<const Device> tried = device();
    const CompileResult result = stages_.Get(tried, *main_, inputs, Fit::kExact, nullptr);
    if (!result.device_failed) return result.stage.status();
    QUERN_TRY(MoveOn(*tried, result.stage.status()));
  }
}

std::shared_ptr<const Device> Program::device() const {
  const os::BriefLock lock(mutex_);
  return device_;
}

Status Program::MoveOn(const Device& failed, const Status& failure) {
  QUERN_ASSIGN(std::shared_ptr<const Device> next, engine_->MoveOn(failed, failure));
  const os::BriefLock lock(mutex_);
  if (device_.get() == &failed) device_ = std::move(next);
  return OkStatus();
}

}  // namespace quern
