#ifndef QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_

#include <functional>
#include <span>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/driver/capabilities.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

enum class Precision { kF32, kTf32, kF16 };

// What a graph is lowered for.
struct Target {
  Capabilities capabilities = {};
  Precision precision = Precision::kF32;
  bool winograd = true;

  // Users' kernels. They get dense tensors of the graph's types; what is left out is null.
  std::function<bool(const Node&)> is_custom = [](const Node&) { return false; };
  std::function<StatusOr<Launch>(const Node&, std::span<const StorageRef> inputs,
                                 std::span<const StorageRef> outputs)>
      custom = {};
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_
