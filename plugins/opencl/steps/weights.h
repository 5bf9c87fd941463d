// Constants, rearranged on the host into the form in which kernels read them.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_WEIGHTS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_WEIGHTS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

// A dense constant that `fill` makes of the bytes of `source`, starting from zeros. `format` names
// whatever the result depends on besides those bytes, its type and its shape.
Tensor DerivedConstant(const Tensor& source, std::string_view format, Type type, const Shape& shape,
                       std::function<void(const std::byte* source, std::byte* result)> fill);

// Of a float32 constant seen as [a][b][c][d], a dense [a][b][row_length] in float32 or float16,
// each of whose rows is c * d elements and then zeros. A narrower constant keeps its type.
Tensor PackWeights(const Tensor& weights, int64_t row_length, Type type);

// Packed float32 weights, with each 4x4 block of their rows transposed.
Tensor WeightsInBlocks(Tensor packed);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_WEIGHTS_H_
