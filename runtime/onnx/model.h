// A model as it was imported or built: a graph whose shapes are not known yet, and what its author
// declared about it.

#ifndef QUERN_RUNTIME_ONNX_MODEL_H_
#define QUERN_RUNTIME_ONNX_MODEL_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/ir/graph.h"

namespace quern {

// An input or output.
struct Port {
  std::string name;
  Type type = Type::kUnknown;
  std::optional<Shape> shape;          // Absent if the rank is unknown; -1 where it may vary.
  std::vector<std::string> dim_names;  // One for each axis; empty where it has no name.
};

// A constant that the file also lists as an input: a default, which a caller may replace.
struct OptionalInput {
  Port port;
  ValueId value;
};

// The caller's value for an initializer: dense elements that outlive the model's constants.
struct BorrowedTensor {
  TensorType type;
  const void* data;
};

// Nodes are spelled as in the newest ONNX, and have unique names. Operators of other domains are
// "DOMAIN::NAME". Only constants have types.
//
// A subgraph reads nothing from outside. The outer values that it needs are its last inputs, and
// its node's last inputs too; the node's attribute kCaptures says how many. Both branches of an If
// take them all. A Loop always has its first two inputs, if only as kNoValue. A value may be a
// sequence (see sequence_operators.h), and a SequenceMap has become a Loop.
struct Model {
  Graph graph;
  std::vector<Port> inputs, outputs;  // In step with the graph's.
  std::vector<OptionalInput> optional_inputs;

  std::vector<std::pair<std::string, std::string>> metadata;
};

inline constexpr char kCaptures[] = "quern.captures";

}  // namespace quern

#endif  // QUERN_RUNTIME_ONNX_MODEL_H_
