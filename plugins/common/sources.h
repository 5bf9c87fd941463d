// Finds out which reshapes and views need move nothing, because their readers can look through
// them.

#ifndef QUERN_PLUGINS_COMMON_SOURCES_H_
#define QUERN_PLUGINS_COMMON_SOURCES_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ir/graph.h"
#include "plugins/common/expression.h"

namespace quern {

class Sources {
 public:
  using ReadsStrided = absl::FunctionRef<bool(const Node&, size_t input, const Operand&)>;

  Sources(const Graph& graph, const Uses& uses, ReadsStrided reads_strided);

  // Where a value's elements are.
  const Operand& Of(ValueId value) const { return operands_[value]; }

  // The elements that a view picks.
  Operand Viewed(const Node& view) const;

  // Whether a node is a reshape or view that needs no step.
  bool IsFree(int node) const { return free_[node]; }

 private:
  void RedirectToOutputs();
  bool AllCanRead(ValueId value, const Operand& operand, ReadsStrided reads_strided) const;

  const Graph& graph_;
  const Uses& uses_;
  std::vector<Operand> operands_;
  std::vector<bool> free_;
};

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_SOURCES_H_
