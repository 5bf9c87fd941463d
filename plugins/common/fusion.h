// Divides a graph into groups of nodes, each of which becomes one step of a plan.

#ifndef QUERN_PLUGINS_COMMON_FUSION_H_
#define QUERN_PLUGINS_COMMON_FUSION_H_

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/common/expression.h"

namespace quern {

// output = expression(anchor(inputs), operands), or just an expression of operands.
//
// A reshape is no group: its readers read what it reads. Nor is a view that they all can read
// through. Any other view is an anchor, as is a reshape that has to copy into an output.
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

// What a plugin's kernels can do.
class FusionRules {
 public:
  virtual ~FusionRules() = default;

  // Whether an anchor can apply this expression to its result.
  virtual bool TakesEpilogue(const Node& anchor, const Expression& expression) const = 0;

  // Whether a node can read one of its inputs in this way, which is not dense from the start of a
  // value. An elementwise node is asked before it is known which group it joins.
  virtual bool ReadsStrided(const Node& node, size_t input, const Operand& operand) const = 0;

  virtual bool TakesBinarize(const Node& /*anchor*/) const { return false; }

  // Limits on one expression.
  size_t max_nodes = 24;
  size_t max_operands = 6;
};

// The groups, in an order in which they can run. They point into the graph.
StatusOr<std::vector<Group>> Fuse(const Graph& graph, const FusionRules& rules);

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_FUSION_H_
