// Questions about the nodes and values of ONNX Runtime's graphs.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

using Shape = std::vector<int64_t>;

// Nodes of one graph in topological order, and those of their results that are wanted.
struct Subgraph {
  std::vector<Ort::ConstNode> nodes;
  std::vector<std::string> outputs;
  int64_t opset = 0;
};

enum class ValueKind {
  kPortable,  // A tensor that can be an input or output of quern's.
  kInternal,  // A sequence, or integers of under 8 bits: quern has them only inside a graph.
  kForeign,   // Strings, maps, optionals, floats of under 16 bits and so on.
};

ValueKind KindOf(const Ort::ConstValueInfo& value);

// Of a tensor. quern and ONNX Runtime both number the types as ONNX does.
int32_t ElementTypeOf(const Ort::ConstValueInfo& tensor);

// With -1 for an unknown extent; nothing for an unknown rank. It is only a hint, since ONNX Runtime
// believes what a file declares and does not hold a run to it.
std::optional<Shape> ShapeOf(const Ort::ConstValueInfo& tensor);
std::optional<Shape> StaticShapeOf(const Ort::ConstValueInfo& tensor);

Ort::ConstValue InitializerOf(const Ort::ConstValueInfo& value);

// A node's inputs, and the outer values that its subgraphs read. Neither lists an omitted value.
std::vector<Ort::ConstValueInfo> ReadBy(const Ort::ConstNode& node);
std::vector<Ort::ConstValueInfo> WrittenBy(const Ort::ConstNode& node);

// Whether any of the nodes, or of their subgraphs' nodes, may draw random numbers.
bool DrawsRandomNumbers(std::span<const Ort::ConstNode> nodes);

// Of the standard domain.
int64_t OpsetOf(const Ort::ConstGraph& graph);

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_GRAPH_H_
