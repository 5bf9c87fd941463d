// The application's own operators, as kernels.

#ifndef QUERN_RUNTIME_REFERENCE_CUSTOM_H_
#define QUERN_RUNTIME_REFERENCE_CUSTOM_H_

#include <string>
#include <string_view>
#include <vector>

#include "quern/quern.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern {

struct CustomOperator {
  std::string op;            // "DOMAIN::NAME".
  quern_operator callbacks;  // Its own `op` is not read.
};
using CustomOperators = std::vector<CustomOperator>;

namespace ops {

// Null if there is none.
const CustomOperator* FindCustom(const CustomOperators& operators, std::string_view op);

// `inputs` are the types of the node's inputs. The kernel has no `run` if only a plugin runs it.
Kernel PrepareCustom(const CustomOperator& custom, const Node& node,
                     const std::vector<const ValueType*>& inputs);

}  // namespace ops
}  // namespace quern

#endif  // QUERN_RUNTIME_REFERENCE_CUSTOM_H_
