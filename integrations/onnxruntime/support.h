// Which nodes quern takes.
//
// ONNX Runtime decides once, before any shape is certain, and a node that fails later fails the
// run. No table here repeats what quern knows: each node is compiled on its own, for trial.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_SUPPORT_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_SUPPORT_H_

#include <optional>
#include <set>
#include <string>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/hidden_settings.h"

namespace quern::ort {

// Why something is left to ONNX Runtime; nothing if quern takes it.
using Refusal = std::optional<std::string>;

class Support {
 public:
  // Without `control_flow`, no node with a subgraph is taken.
  Support(const OrtSessionOptions& session, std::set<std::string> excluded_ops, bool control_flow)
      : added_initializers_(session),
        excluded_ops_(std::move(excluded_ops)),
        control_flow_(control_flow) {}

  // A node with subgraphs is taken only with all of their nodes. One with internal values cannot be
  // tried alone, and passes until its subgraph is checked.
  Refusal Check(const Ort::ConstNode& node, int64_t opset);

  // Of nodes that have each passed.
  static Refusal Check(const Subgraph& subgraph);

 private:
  // Of one node.
  Refusal CompileForTrial(const Subgraph& subgraph) const;

  // What another target declines falls back to the CPU, so this one speaks for all.
  const Engine engine_{Options{{"threads", "1"}}};
  AddedInitializers added_initializers_;
  const std::set<std::string> excluded_ops_;
  const bool control_flow_;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_SUPPORT_H_
