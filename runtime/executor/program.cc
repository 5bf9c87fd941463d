#include "runtime/executor/program.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "base/ir/dead_nodes.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/specialise.h"

namespace quern {
namespace {

// Marks a failure that is a device's own, which another device might not have.
constexpr char kDeviceFailed[] = "quern.device_failed";

// Makes ordinary inputs of optional ones.
Status OverrideDefaults(const std::vector<std::string>& names, Model& model) {
  std::vector<Port> ports;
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

void AppendSignature(const Routine& routine, std::span<const TensorRef* const> inputs,
                     std::vector<int64_t>& key) {
  key.push_back(routine.serial);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [type, strides, side, region] = *inputs[i];
    key.push_back(static_cast<int64_t>(type.element) << 16 | type.rank() << 8 | strides.size());
    for (const int64_t extent : type.shape) key.push_back(extent);
    for (const int64_t stride : strides) key.push_back(stride);
    if (!routine.deciding[i] || type.count() == 0) continue;
    const size_t end = key.size();
    key.resize(end + DivideUp(type.bytes(), sizeof(int64_t)));
    std::memcpy(&key[end], inputs[i]->host_address(), type.bytes());
  }
}

StatusOr<std::shared_ptr<Program>> Program::Create(std::shared_ptr<Engine> engine,
                                                   const Model& model, ProgramOptions options) {
  auto program = std::make_shared<Program>(std::move(engine), std::move(options.custom));
  QUERN_ASSIGN(program->reference_, program->engine_->OpenReferenceDevice(program->custom_));
  QUERN_TRY(program->Tailor(model, options));
  QUERN_TRY(program->CompileAhead());
  return program;
}

Program::Program(std::shared_ptr<Engine> engine, CustomOperators custom)
    : engine_(std::move(engine)),
      custom_(std::move(custom)),
      device_(engine_->device()),
      stages_(engine_->options().Int("plan_limit")) {}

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
  main_ = MakeRoutine(std::move(graph));
  return OkStatus();
}

Status Program::CompileAhead() {
  std::vector<TensorRef> operands(needed_inputs_.size());
  std::vector<const TensorRef*> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<TensorType> type = StaticType(inputs_[needed_inputs_[i]]);
    if (!type) return OkStatus();
    operands[i].type = *type;
    inputs.push_back(&operands[i]);
  }
  while (true) {
    const std::shared_ptr<const Device> tried = device();
    Status status = StageFor(tried, *main_, inputs).status();
    if (status.ok()) return status;
    QUERN_TRY(MoveOn(*tried, status));
  }
}

std::shared_ptr<const Device> Program::device() const {
  const std::lock_guard lock(mutex_);
  return device_;
}

Status Program::MoveOn(const Device& failed, const Status& failure) {
  if (!failure.GetPayload(kDeviceFailed)) return failure;
  QUERN_ASSIGN(std::shared_ptr<const Device> next, engine_->MoveOn(failed, failure));
  const std::lock_guard lock(mutex_);
  if (device_.get() == &failed) device_ = std::move(next);
  return OkStatus();
}

StatusOr<std::shared_ptr<const Stage>> Program::StageFor(
    const std::shared_ptr<const Device>& device, const Routine& routine,
    std::span<const TensorRef* const> inputs) {
  std::vector<int64_t> key = {reinterpret_cast<intptr_t>(device.get())};
  AppendSignature(routine, inputs, key);

  // What is evicted lives until the new stage is compiled, which finds its packed weights.
  std::shared_ptr<Slot> slot, evicted;
  {
    const std::lock_guard lock(mutex_);
    slot = stages_.Find(key);
    if (slot == nullptr) stages_.Insert(key, slot = std::make_shared<Slot>());
    evicted = stages_.Evict();
  }
  const std::lock_guard lock(slot->mutex);
  if (slot->stage == nullptr) {
    QUERN_ASSIGN(slot->stage, Compile(device, routine, inputs));
  }
  return slot->stage;
}

StatusOr<std::shared_ptr<const Stage>> Program::Compile(const std::shared_ptr<const Device>& device,
                                                        const Routine& routine,
                                                        std::span<const TensorRef* const> inputs) {
  const Options& options = engine_->options();
  const BuilderOptions limits = {
      .memory_limit = static_cast<size_t>(options.Int("memory_limit")),
      .custom = &custom_,
      .takes_composite = [&](const Graph& composite) { return TakesAll(*device, composite); }};
  QUERN_ASSIGN(Specialised specialised, Specialise(routine, inputs, limits));

  // As the oracle, the reference evaluator gets the graph as the model has it.
  const bool is_oracle = options.Text("target") == "reference";
  QUERN_ASSIGN(specialised.graph, is_oracle ? Legalise(specialised.graph)
                                            : Optimise(specialised.graph, limits.takes_composite));
  const auto fallbacks = [&] {
    std::vector<std::shared_ptr<const Device>> devices;
    if (is_oracle || !options.Bool("fallback")) return devices;
    if (std::string_view(device->info().target) != "cpu") devices.push_back(engine_->Cpu());
    devices.push_back(reference_);
    std::erase(devices, nullptr);
    return devices;
  };
  auto stage = CompileStage(std::move(specialised), is_oracle ? reference_ : device, fallbacks);
  if (stage.ok() || absl::IsCancelled(stage.status())) return stage;
  Status failure = stage.status();
  failure.SetPayload(kDeviceFailed, {});
  return failure;
}

}  // namespace quern
