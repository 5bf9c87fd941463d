// The application's own operators, as kernels.

#ifndef QUERN_RUNTIME_OPS_CUSTOM_H_
#define QUERN_RUNTIME_OPS_CUSTOM_H_

#include <string_view>

#include "runtime/ops/kernels/kernel.h"
#include "runtime/ops/operators.h"

namespace quern::ops {

// Null if there is none.
const CustomOperator* FindCustom(const CustomOperators& operators, std::string_view op);

// `inputs` are the types of the node's inputs. The kernel has no `run` if only a plugin runs it.
Kernel PrepareCustom(const CustomOperator& custom, const Node& node,
                     const std::vector<const TensorType*>& inputs);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_OPS_CUSTOM_H_
