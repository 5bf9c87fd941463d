// A part of the graph as ONNX Runtime computes it: one program, and a runner for each run at once.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_KERNEL_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_KERNEL_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "integrations/onnxruntime/model_writer.h"
#include "integrations/onnxruntime/runner.h"

namespace quern::ort {

class Kernel : public OrtNodeComputeInfo {
 public:
  // `part` holds the nodes that `fused` replaces. Nothing of either is used after the call.
  // `session` only identifies it to the watchdog.
  Kernel(const void* session, const Engine& engine, const Ort::ConstGraph& part,
         const Ort::ConstNode& fused, WeightFiles& files);

 private:
  void WarmUp();
  void Run(OrtKernelContext* context);
  std::unique_ptr<Runner> TakeRunner();

  const void* const session_;
  Signature signature_;
  std::optional<std::vector<Tensor>> static_inputs_;  // If ONNX Runtime knows all their shapes.
  std::vector<std::vector<std::byte>> weights_;       // Those that lie in no file.
  size_t constant_bytes_ = 0;
  std::optional<Program> program_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_KERNEL_H_
