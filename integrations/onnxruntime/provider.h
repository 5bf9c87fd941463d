// The execution provider of one session. Its parts share one engine.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_

#include <optional>
#include <span>

#include "integrations/onnxruntime/ort.h"
#include "integrations/onnxruntime/settings.h"
#include "integrations/onnxruntime/support.h"

namespace quern::ort {

class Provider : public OrtEp {
 public:
  // `api_version` is the newest that the running ONNX Runtime has.
  Provider(const OrtSessionOptions& session, const OrtLogger& logger, int api_version);

 private:
  void Claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims);
  void CreateKernels(std::span<const OrtGraph*> parts, const OrtNode** fused,
                     OrtNodeComputeInfo** kernels);
  Engine CreateEngine();

  Ort::Logger logger_;
  Settings settings_;
  const bool fuses_freely_;
  Support support_;
  bool is_alone_ = false;         // It has claimed the whole model.
  std::optional<Engine> engine_;  // Made with the first kernels, when that is known.
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_PROVIDER_H_
