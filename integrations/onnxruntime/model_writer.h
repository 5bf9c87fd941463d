// Writes a part of ONNX Runtime's graph as an ONNX model, which is how quern is given it. So the
// differences between opsets, and control flow, are dealt with once, in quern's own importer.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_MODEL_WRITER_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_MODEL_WRITER_H_

#include <functional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/weight_files.h"

namespace quern::ort {

struct WriteOptions {
  // Where to look for weights. Those that are not found there are lent.
  WeightFiles* files = nullptr;

  // For a model that is only compiled, to see whether it can be: gives each input a shape. Weights
  // are then inputs too, so that none is read.
  std::function<Shape(const Ort::ConstValueInfo&)> trial_shape = nullptr;
};

struct WrittenModel {
  struct Weight {
    std::string name;
    Tensor tensor;  // Points into ONNX Runtime's graph, unless it is pointed elsewhere.
  };

  // The graph borrows the elements of `lent`, and nothing else.
  Graph Load() const;

  std::string bytes;
  std::string folder;        // From which `bytes` name their files of weights.
  std::vector<Weight> lent;  // Declared in `bytes` without their elements.
  std::vector<Ort::ConstValueInfo> inputs;
  size_t constant_bytes = 0;  // Wherever they lie.
};

// Throws where ONNX Runtime's interface cannot tell all about a node.
WrittenModel WriteModel(const Subgraph& subgraph, const WriteOptions& options = {});

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_MODEL_WRITER_H_
