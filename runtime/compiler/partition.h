// Shares a static graph out among backends, in few partitions.

#ifndef QUERN_RUNTIME_COMPILER_PARTITION_H_
#define QUERN_RUNTIME_COMPILER_PARTITION_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/engine/device.h"

namespace quern {

// Nodes that one backend runs without a break, as a graph of their own.
struct Partition {
  std::shared_ptr<const Device> device;
  Graph graph;
  std::vector<ValueId> inputs, outputs;      // Its graph's, by their numbers in the whole.
  std::vector<std::string> decline_reasons;  // The target's, to each node; empty where it had none.
};

// The backends that take what the target declines, in order. Asked for only when it does.
using Fallbacks = std::function<std::vector<std::shared_ptr<const Device>>()>;

// Whether the device declines none of the graph's nodes.
StatusOr<bool> TakesAll(const Device& device, const Graph& graph);

// The parts are in an order in which they can run.
StatusOr<std::vector<Partition>> PartitionGraph(const Graph& graph,
                                                const std::shared_ptr<const Device>& target,
                                                const Fallbacks& fallbacks);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_PARTITION_H_
