// Finds out which reshapes, views and casts of bytes need move nothing, because their readers can
// look through them.

#ifndef QUERN_PLUGINS_COMMON_SOURCES_H_
#define QUERN_PLUGINS_COMMON_SOURCES_H_

#include <vector>

#include "base/ir/graph.h"
#include "plugins/common/expression.h"
#include "plugins/common/fusion_rules.h"

namespace quern {

class Sources {
 public:
  Sources(const Graph& graph, const Uses& uses, const FusionRules& rules);

  // Where a value's elements are.
  const Operand& Of(ValueId value) const { return operands_[value]; }

  // The elements that a view picks.
  Operand Viewed(const Node& view) const;

  // Whether a node is a reshape, view or cast that needs no step.
  bool IsFree(int node) const { return free_[node]; }

 private:
  void RedirectToOutputs();
  bool AllCanRead(ValueId value, const Operand& operand) const;
  bool AllCanReadBytes(ValueId value) const;

  const Graph& graph_;
  const Uses& uses_;
  const FusionRules& rules_;
  std::vector<Operand> operands_;
  std::vector<bool> free_;
};

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_SOURCES_H_
