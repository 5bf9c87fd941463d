#include "integrations/onnxruntime/kernel.h"

#include <algorithm>
#include <utility>

#include "base/os/memory.h"
#include "integrations/onnxruntime/session_threads.h"
#include "integrations/onnxruntime/watchdog.h"

namespace quern::ort {
namespace {

constexpr size_t kBytesWorthTrimming = 4 << 20;

size_t IndexAmong(const std::vector<Ort::ConstValueInfo>& values, const std::string& name) {
  const auto found = std::ranges::find(values, name, &Ort::ConstValueInfo::GetName);
  if (found != values.end()) return found - values.begin();
  throw Error(QUERN_INTERNAL, "ONNX Runtime does not pass \"" + name + "\" to the fused node");
}

std::optional<std::vector<Tensor>> StaticTensors(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<Tensor> tensors;
  for (const Ort::ConstValueInfo& value : values) {
    const std::optional<Shape> shape = StaticShapeOf(value);
    if (!shape) return std::nullopt;
    tensors.emplace_back(ElementTypeOf(value), *shape);
  }
  return tensors;
}

}  // namespace

Kernel::Kernel(const void* session, const Engine& engine, const Ort::ConstGraph& part,
               const Ort::ConstNode& fused, WeightFiles& files)
    : OrtNodeComputeInfo(), session_(session) {
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
    *state = self;
    return Guard([&] { static_cast<Kernel*>(self)->WarmUp(); });
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Guard([&] { static_cast<Kernel*>(self)->Run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};

  Subgraph subgraph = {part.GetNodes(), {}, OpsetOf(part)};
  for (const Ort::ConstValueInfo& output : fused.GetOutputs()) {
    signature_.outputs.push_back(
        {output.GetName(), ElementTypeOf(output), subgraph.outputs.size()});
    subgraph.outputs.push_back(output.GetName());
  }
  signature_.is_random = DrawsRandomNumbers(subgraph.nodes);

  WrittenModel model = WriteModel(subgraph, {.files = &files});
  const std::vector<Ort::ConstValueInfo> passed = fused.GetInputs();
  for (const Ort::ConstValueInfo& input : model.inputs) {
    signature_.inputs.push_back(
        {input.GetName(), ElementTypeOf(input), IndexAmong(passed, input.GetName())});
  }
  constant_bytes_ = model.constant_bytes;
  static_inputs_ = StaticTensors(model.inputs);

  // ONNX Runtime is about to free its own.
  for (auto& [name, tensor] : model.lent) {
    const auto* first = static_cast<const std::byte*>(tensor.data());
    const std::vector<std::byte>& copy = weights_.emplace_back(first, first + tensor.bytes());
    tensor = Tensor(tensor.type(), tensor.shape(), copy.data());
  }
  program_.emplace(engine, model.Load());
}

// This comes once ONNX Runtime has freed the weights. The heap would keep their pages, which are of
// no use to quern, as it maps its own for the packed form.
void Kernel::WarmUp() {
  if (constant_bytes_ >= kBytesWorthTrimming) os::TrimHeap();
  if (!static_inputs_) return;
  std::unique_ptr<Runner> runner = TakeRunner();
  runner->InferShapes(*static_inputs_);
  idle_.push_back(std::move(runner));
}

// After a failure the runner is dropped, and its memory with it.
void Kernel::Run(OrtKernelContext* context) {
  std::unique_ptr<Runner> runner = TakeRunner();
  {
    const SessionThreads threads(context);
    const Watchdog::Scope watched(session_, runner->instance());
    runner->Run(Ort::KernelContext(context));
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(runner));
}

std::unique_ptr<Runner> Kernel::TakeRunner() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Runner> runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }
  return std::make_unique<Runner>(*program_, signature_);
}

}  // namespace quern::ort
