// Divides a graph into groups of nodes, each of which becomes one step of a plan.

#ifndef QUERN_PLUGINS_COMMON_FUSION_H_
#define QUERN_PLUGINS_COMMON_FUSION_H_

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/common/expression.h"
#include "plugins/common/fusion_rules.h"

namespace quern {

// output = expression(anchor(inputs), operands), or just an expression of operands.
//
// A reshape is no group: its readers read what it reads. Nor is a view, or a Cast of bytes, that
// they all can read through. Any other view is an anchor, as is a reshape that has to copy into an
// output.
struct Group {
  const Node* anchor = nullptr;
  std::vector<Operand> inputs;  // The anchor's; a view's is the view itself, in the output's shape.
  Expression expression = Expression::Identity();

  // A Binarize that the expression's value goes straight into, if the rules allow.
  const Node* binarize = nullptr;

  // Where the results go. Such a value has the result's bytes but, being an output of the graph
  // that a reshape gives, may have another shape than `shape`.
  std::vector<ValueId> outputs;
  Extents shape;  // Of the first result.

  // The first result's place in outputs[0]: all of it, unless plugins/common/in_place.h is used.
  Operand destination;

  std::vector<int32_t> nodes;  // Their places in the graph, the main one first.
};

// The groups, in an order in which they can run. They point into the graph.
StatusOr<std::vector<Group>> Fuse(const Graph& graph, const FusionRules& rules);

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_FUSION_H_
