// The operators that have kernels of their own, and what those kernels can do.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_OPERATORS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_OPERATORS_H_

#include <string_view>

#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

// What an operator's first input may hold. Numbers are float32, int32 and int64.
enum class Elements { kFloats, kNumbers, kBytes, kBits, kFloatsOrBits, kAny };

// Which of its inputs may be views, rather than dense.
enum class Views { kNone, kImage, kFirst, kAll };

// What may be applied to its result in the same kernel.
enum class Fuses { kNothing, kExpression, kBinarize };

// Which of its tensors are best kept as halves, at that precision. kFirstThree is kAlways, but
// for later inputs: a bias that hides a score needs float32's range.
enum class Halves { kNever, kOutputOnly, kLikeOutput, kFirstThree, kAlways };

struct Operator {
  std::string_view name;
  Lowering (*lower)(const Layer&);
  Elements elements;
  Views views;
  Fuses fuses;
  Halves halves;
};

// Null if there is none.
const Operator* FindOperator(const Graph& graph, const Node& node);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_OPERATORS_H_
