// Which rows of its inputs a node needs for some rows of its result, and the node that computes
// just those. A tensor's rows are the places on its first axis of an extent other than 1: images in
// a batch, or else lines of an image. So some rows are one piece of its memory.

#ifndef QUERN_RUNTIME_COMPILER_BANDS_LOCALITY_H_
#define QUERN_RUNTIME_COMPILER_BANDS_LOCALITY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"

namespace quern::bands {

struct Rows {
  int64_t count() const { return end - begin; }
  bool operator==(const Rows&) const = default;

  int64_t begin, end;
};

struct RowAxis {
  explicit RowAxis(const ValueType& type);

  // The shape of some rows.
  Shape ShapeOf(Rows rows) const;

  Shape shape;
  size_t index = 0;              // The rank, if there is none.
  int64_t extent = 1, size = 1;  // The second is a row's, in elements.
};

// A convolution or a pool.
inline bool IsWindow(const Node& node) { return node.attributes.Has("dilations"); }

// For each input of a node, whether some rows of the result need only some of its rows. Empty if
// the result cannot be computed in parts. It fixes no extent.
std::vector<bool> LocalInputs(const Graph& graph, const Node& node);

struct Part {
  Node node;                               // With the inputs and outputs of the whole.
  std::vector<std::optional<Rows>> reads;  // Of its local inputs.
};

// The node must have local inputs. This may add constants to the graph.
StatusOr<Part> PartOf(Graph& graph, const Node& node, Rows rows);

}  // namespace quern::bands

#endif  // QUERN_RUNTIME_COMPILER_BANDS_LOCALITY_H_
