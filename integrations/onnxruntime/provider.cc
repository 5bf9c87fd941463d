#include "integrations/onnxruntime/provider.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "integrations/onnxruntime/hidden_settings.h"
#include "integrations/onnxruntime/kernel.h"
#include "integrations/onnxruntime/partition.h"
#include "integrations/onnxruntime/session_threads.h"
#include "integrations/onnxruntime/watchdog.h"

namespace quern::ort {
namespace {

// Before this version, a fused node is not given the outer values that its subgraphs read. Some of
// those releases also fail if nodes are fused in more than one round, as they repeat their names.
constexpr int kFusesFreely = 27;

void LogForEngine(void* logger, int32_t level, const char* message) {
  Log(*static_cast<const Ort::Logger*>(logger),
      level == QUERN_LOG_DEBUG  ? ORT_LOGGING_LEVEL_VERBOSE
      : level == QUERN_LOG_INFO ? ORT_LOGGING_LEVEL_INFO
                                : ORT_LOGGING_LEVEL_WARNING,
      message);
}

}  // namespace

Provider::Provider(const OrtSessionOptions& session, const OrtLogger& logger, int api_version)
    : OrtEp(),
      logger_(&logger),
      settings_(session),
      fuses_freely_(api_version >= kFusesFreely),
      support_(session, settings_.excluded_ops, /*control_flow=*/fuses_freely_) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept -> const char* { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Guard([&] { static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** parts, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** /*context_nodes*/) noexcept {
    return Guard(
        [&] { static_cast<Provider*>(self)->CreateKernels({parts, count}, fused, kernels); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* each : std::span(kernels, count)) delete static_cast<Kernel*>(each);
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions* options) noexcept {
    return Guard([&] {
      if (const bool* flag = TerminateFlag(*options)) Watchdog::Get().BeginRun(self, flag);
    });
  };
  OnRunEnd = [](OrtEp* self, const OrtRunOptions*, bool /*sync_stream*/) noexcept {
    return Guard([&] { Watchdog::Get().EndRun(self); });
  };
}

void Provider::Claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (!fuses_freely_ && (parent != nullptr || engine_)) return;

  // ONNX Runtime offers a body before the graph around it, where its node can be taken whole only
  // if nothing in it has been fused.
  if (parent != nullptr && !support_.Check(parent, OpsetOf(graph))) return;

  const OrtNodeFusionOptions fusion = {.ort_version_supported = ORT_API_VERSION,
                                       .drop_constant_initializers = true};
  const size_t node_count = graph.GetNodes().size();
  is_alone_ = false;
  for (const Subgraph& part : Partition(graph, support_, logger_)) {
    const std::vector<const OrtNode*> nodes(part.nodes.begin(), part.nodes.end());
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &fusion));
    is_alone_ = parent == nullptr && nodes.size() == node_count;
    Log(logger_, ORT_LOGGING_LEVEL_INFO,
        absl::StrCat("takes ", nodes.size(), " of the ", node_count, " nodes of \"",
                     graph.GetName(), "\" as one part"));
  }
}

// After a failure, ONNX Runtime releases the kernels that were made.
void Provider::CreateKernels(std::span<const OrtGraph*> parts, const OrtNode** fused,
                             OrtNodeComputeInfo** kernels) {
  if (parts.empty()) return;
  if (!engine_) engine_ = CreateEngine();
  WeightFiles files(Ort::ConstGraph(parts[0]).GetModelPath());
  for (size_t i = 0; i < parts.size(); ++i) {
    kernels[i] = new Kernel(static_cast<const OrtEp*>(this), *engine_, Ort::ConstGraph(parts[i]),
                            Ort::ConstNode(fused[i]), files);
  }
  files.CheckUnchanged();
}

Engine Provider::CreateEngine() {
  quern_callbacks callbacks = {};
  callbacks.context = &logger_;
  callbacks.log = LogForEngine;
  if (settings_.threads == Threads::kSessionsOnly ||
      (settings_.threads == Threads::kOwnIfAlone && !is_alone_)) {
    callbacks.parallel_for = SessionThreads::ParallelFor;
  }
  settings_.engine.SetCallbacks(callbacks);
  return Engine(settings_.engine);
}

}  // namespace quern::ort
