#include "runtime/reference/evaluator.h"

#include <chrono>
#include <memory>
#include <utility>

#include "base/backend.h"
#include "base/ir/symbols.h"
#include "base/scratchpad.h"
#include "runtime/reference/custom.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern {
namespace {

StatusOr<ops::Kernel> Prepare(const Graph& graph, const Node& node, const CustomOperators& custom) {
  ops::Kernel kernel;
  QUERN_TRY(ops::CatchRefusal([&] {
    const GuardScope scope(node.name);
    ops::Signature signature = {node.op, {}, node.attributes};
    for (const ValueId input : node.inputs) {
      signature.inputs.push_back(input != kNoValue ? &graph.type(input) : nullptr);
    }
    if (!node.outputs.empty() && node.outputs[0] != kNoValue) {
      signature.shape = &graph.shape(node.outputs[0]);
      signature.to = graph.type(node.outputs[0]).element;
    }
    if (const CustomOperator* found = ops::FindCustom(custom, node.op)) {
      kernel = ops::PrepareCustom(*found, node, signature.inputs);
      if (!kernel.run) ops::Unsupported("the operator");
    } else if (const ops::KernelEntry* entry = ops::FindKernel(node.op)) {
      kernel = entry->prepare(signature);
    } else {
      ops::Unsupported("the operator");
    }

    ops::Require(node.outputs.size() == kernel.outputs.size(), "it must have ",
                 kernel.outputs.size(), " outputs");
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueType& type = kernel.outputs[i];
      ops::Require(node.outputs[i] != kNoValue &&
                       graph.type(node.outputs[i]).element == type.element &&
                       Unify(graph.shape(node.outputs[i]), type.shape),
                   "output ", i, " must be ", type);
    }
  }));
  return kernel;
}

// Where a value lies during a run.
struct Place {
  enum Kind { kNowhere, kConstant, kInput, kOutput, kScratchpad } kind = kNowhere;
  int index = 0;
};

struct Step {
  std::string text;
  ops::Kernel kernel;
  std::vector<Place> places;  // The inputs, the outputs, then the workspace.
};

struct ReferencePlan : Plan {
  Status Build(const Graph& graph, const CustomOperators& custom) {
    std::vector<Place> places(graph.values.size());
    for (int i = 0; i < std::ssize(graph.inputs); ++i) places[graph.inputs[i]] = {Place::kInput, i};
    for (int i = 0; i < std::ssize(graph.outputs); ++i) {
      places[graph.outputs[i]] = {Place::kOutput, i};
    }
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      Step step = {NodeText(node.op, node.name), {}, {}};
      StatusOr<ops::Kernel> kernel = Prepare(graph, node, custom);
      QUERN_TRY(InContext(kernel.status(), step.text));
      step.kernel = *std::move(kernel);

      for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId id : *values) {
          Place& place = id != kNoValue ? places[id] : step.places.emplace_back();
          if (id == kNoValue) continue;
          const Value& value = graph.values[id];
          if (place.kind == Place::kNowhere && value.constant != nullptr) {
            place = {Place::kConstant, static_cast<int>(constants.size())};
            QUERN_ASSIGN(constants.emplace_back(), value.constant->ReadAs<std::byte>());
          } else if (place.kind == Place::kNowhere) {
            place = Book(value.name, value.type.bytes(), index);
          }
          if (place.kind == Place::kScratchpad) registry.Use(place.index, index);
          step.places.push_back(place);
        }
      }
      const Extent workspace = step.kernel.workspace_bytes;
      step.places.push_back(workspace != 0 ? Book(step.text, workspace, index) : Place{});
      steps.push_back(std::move(step));
      step_infos.push_back({"reference", {index}});
    }
    QUERN_ASSIGN(layout, registry.Arrange(rules));
    scratchpad_blocks = layout.blocks;
    return OkStatus();
  }

  Place Book(const std::string& name, Extent size, int step) {
    piece_sizes.push_back(size);
    return {Place::kScratchpad, registry.Book(name, size.hint(), step)};
  }

  StatusOr<std::unique_ptr<Execution>> CreateExecution(Stream* stream) const override;

  bool is_profiled = false;
  ScratchpadRules rules;

  std::vector<Step> steps;
  std::vector<std::vector<std::byte>> constants;
  ScratchpadRegistry registry;
  Extents piece_sizes;
  ScratchpadLayout layout;
};

class ReferenceExecution : public Execution {
 public:
  explicit ReferenceExecution(const ReferencePlan& plan)
      : plan_(plan), layout_(plan.layout), times_(plan.steps.size()) {
    for (const Step& step : plan.steps) {
      pointers_.resize(std::max(pointers_.size(), step.places.size()));
    }
  }

  StatusOr<std::span<const size_t>> Resize(Variables variables) override {
    variables_.assign(variables.begin(), variables.end());
    const auto size_of = [&](PieceId id) { return plan_.piece_sizes[id].At(variables); };
    QUERN_TRY(plan_.registry.Refit(plan_.rules, size_of, layout_));
    return layout_.blocks;
  }

  Status Run(const quern_run_args& args) override {
    const double start = Now();
    for (size_t index = 0; index < times_.size(); ++index) {
      if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");
      const Step& step = plan_.steps[index];
      const ops::Kernel& kernel = step.kernel;
      const double begin = Now();
      void** end = pointers_.data();
      for (const Place place : step.places) *end++ = Find(place, args);
      const ops::Buffers io = {pointers_.data(), end - 1 - kernel.outputs.size(), end[-1],
                               args.cancelled, variables_};
      QUERN_TRY(InContext(ops::CatchRefusal([&] { kernel.run(io); }), step.text));
      times_[index] = {begin - start, Now() - begin};
    }
    return OkStatus();
  }

  StepTime TimeOf(size_t step) override { return times_[step]; }

 private:
  void* Find(Place place, const quern_run_args& args) const {
    switch (place.kind) {
      case Place::kConstant:
        return const_cast<std::byte*>(plan_.constants[place.index].data());
      case Place::kInput:
        return HostAddress(args.inputs[place.index]);
      case Place::kOutput:
        return HostAddress(args.outputs[place.index]);
      case Place::kScratchpad:
        return HostAddress(ScratchpadGrantor(layout_, args.scratchpad).Get(place.index));
      default:
        return nullptr;
    }
  }

  // In microseconds. Reading the clock may be a system call, so only profiles do.
  double Now() const {
    if (!plan_.is_profiled) return 0;
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
  }

  const ReferencePlan& plan_;
  std::vector<int64_t> variables_;
  ScratchpadLayout layout_;
  std::vector<StepTime> times_;
  std::vector<void*> pointers_;
};

StatusOr<std::unique_ptr<Execution>> ReferencePlan::CreateExecution(Stream* /*stream*/) const {
  return std::make_unique<ReferenceExecution>(*this);
}

class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(Host host, CustomOperators custom) : host_(host), custom_(std::move(custom)) {}

  std::string DeclineReason(const Graph& graph, const Node& node) override {
    return std::string(Prepare(graph, node, custom_).status().message());
  }

  StatusOr<std::unique_ptr<Plan>> Compile(const Graph& graph) override {
    auto plan = std::make_unique<ReferencePlan>();
    plan->is_profiled = host_.BoolOption("profile");
    plan->rules.pool = host_.Option("memory_pool") != "false";
    QUERN_TRY(plan->Build(graph, custom_));
    return plan;
  }

 private:
  Host host_;
  CustomOperators custom_;
};

StatusOr<std::vector<DeviceInfo>> ListDevices(Host /*host*/) {
  return std::vector<DeviceInfo>{{"Reference evaluator", "quern", "portable C++"}};
}

StatusOr<std::unique_ptr<Backend>> Open(Host host, size_t /*device*/) {
  return std::make_unique<ReferenceBackend>(host, CustomOperators());
}

}  // namespace

const quern_plugin* ReferencePlugin() {
  static constexpr const char* kOptions[] = {"profile", "memory_pool", nullptr};
  static const quern_plugin table = MakePluginTable<ListDevices, Open>(
      "reference", QUERN_PLUGIN_ON_HOST | QUERN_PLUGIN_TAKES_EXTENTS, kOptions);
  return &table;
}

void* OpenReference(const quern_host* host, CustomOperators custom) {
  return static_cast<Backend*>(new ReferenceBackend(Host(host), std::move(custom)));
}

StatusOr<std::vector<std::vector<std::byte>>> Evaluate(const Graph& graph,
                                                       const std::vector<const void*>& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    return Error(QUERN_INVALID_ARGUMENT, "the graph has ", graph.inputs.size(), " inputs");
  }
  // A plan computes each output, and once; a copy of each makes that so.
  Graph copying = graph;
  std::vector<std::vector<std::byte>> results;
  std::vector<quern_region> in, out, blocks;
  for (ValueId& output : copying.outputs) {
    const ValueId copy = copying.AddValue({"", graph.type(output), nullptr});
    if (graph.type(output).count() > 0)
      copying.nodes.push_back({"Alias", "", {output}, {copy}, {}});
    out.push_back({results.emplace_back(graph.type(output).bytes()).data(), 0});
    output = copy;
  }
  in.reserve(inputs.size());
  for (const void* input : inputs) in.push_back({const_cast<void*>(input), 0});

  ReferencePlan plan;
  QUERN_TRY(plan.Build(copying, {}));
  std::vector<std::vector<std::byte>> scratchpad;
  blocks.reserve(plan.scratchpad_blocks.size());
  for (const size_t size : plan.scratchpad_blocks) {
    blocks.push_back({scratchpad.emplace_back(size).data(), 0});
  }
  QUERN_TRY(ReferenceExecution(plan).Run(
      {sizeof(quern_run_args), in.data(), out.data(), blocks.data(), 0, nullptr}));
  return results;
}

}  // namespace quern
