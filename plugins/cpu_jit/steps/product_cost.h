// Estimates, in cycles, of a convolution or a product by each way of multiplying. They only choose
// between those ways. Weights come from main memory, in part behind the arithmetic.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCT_COST_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCT_COST_H_

#include <optional>

#include "base/ir/window.h"
#include "plugins/cpu_jit/steps/bfloat16_gemm.h"

namespace quern::cpu_jit {

// Without a splitting, of float32 in vectors.
double CostOfFloats(const Window& window, std::optional<Splitting> splitting, int lanes);

// Without AMX, of VNNI.
double CostOfBytes(const Window& window, bool on_amx, int lanes);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCT_COST_H_
