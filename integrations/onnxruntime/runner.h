// Runs a program on a node's inputs, and has it write straight into the node's outputs.
//
// ONNX Runtime allocates an output when it is told the shape, so the shapes are inferred before the
// run. Where the inputs' elements decide them, inferring would be as much work as the run itself,
// and the results are copied instead.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_RUNNER_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

// How a fused node meets its program.
struct Signature {
  struct Port {
    std::string name;
    int32_t type;
    size_t index;  // Among the node's.
  };
  std::vector<Port> inputs, outputs;
  bool is_random = false;  // The same inputs may then give other shapes.
};

// One instance, and so for one run at a time. A run like the last one allocates nothing here.
class Runner {
 public:
  Runner(const Program& program, const Signature& signature)
      : signature_(signature), instance_(program) {}

  quern_instance* instance() const { return instance_.get(); }

  // Compiles for inputs of these shapes, which need no elements, and notes the outputs' if it can.
  void InferShapes(std::span<const Tensor> inputs);

  void Run(const Ort::KernelContext& context);

 private:
  Tensor ResultFor(const Signature::Port& output) const;

  const Signature& signature_;
  Instance instance_;

  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;  // Empty unless their shapes have been inferred.

  // All that decides the outputs' shapes: of this run, and of the one that they were inferred for.
  std::vector<int64_t> key_, inferred_key_;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_RUNNER_H_
