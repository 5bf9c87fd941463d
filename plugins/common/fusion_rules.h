// What a plugin's kernels can do, as far as fusion has to know.

#ifndef QUERN_PLUGINS_COMMON_FUSION_RULES_H_
#define QUERN_PLUGINS_COMMON_FUSION_RULES_H_

#include <cstddef>

#include "base/ir/graph.h"
#include "plugins/common/expression.h"

namespace quern {

class FusionRules {
 public:
  virtual ~FusionRules() = default;

  // Whether an anchor can apply this expression to its result.
  virtual bool TakesEpilogue(const Node& anchor, const Expression& expression) const = 0;

  // Whether a node can read one of its inputs in this way, which is not dense from the start of a
  // value. An elementwise node is asked before it is known which group it joins.
  virtual bool ReadsStrided(const Node& node, size_t input, const Operand& operand) const = 0;

  // Whether a node can read int8 or uint8 in place of their Cast to float32, as one of its inputs.
  virtual bool ReadsBytes(const Node& /*node*/, size_t /*input*/) const { return false; }

  virtual bool TakesBinarize(const Node& /*anchor*/) const { return false; }

  // Limits on one expression.
  size_t max_nodes = 24;
  size_t max_operands = 6;
};

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_FUSION_RULES_H_
