// Gives each value of a graph its storage, and decides which are kept as halves.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_PLACEMENT_H_
#define QUERN_PLUGINS_OPENCL_STEPS_PLACEMENT_H_

#include <span>
#include <vector>

#include "base/ir/graph.h"
#include "plugins/common/fusion.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

class Placement {
 public:
  Placement(const Graph& graph, const Target& target, std::span<const Group> groups);

  // Null for kNoValue.
  StorageRef StorageOf(ValueId value) const;
  Layer LayerOf(const Group& group) const;

 private:
  Tensor TensorOf(const Operand& operand) const;

  const Graph& graph_;
  const Target& target_;
  std::vector<Tensor> values_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_PLACEMENT_H_
