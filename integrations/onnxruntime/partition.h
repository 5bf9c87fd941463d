// Divides a graph between quern and ONNX Runtime.
//
// A part becomes one node, so no path may leave it and come back. A node's level is the greatest
// number of times that a path to it leaves quern, and quern's nodes of one level are one part. That
// gives the fewest parts there can be.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_

#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/support.h"

namespace quern::ort {

// Returns quern's parts, and logs why each other node is in none.
std::vector<Subgraph> Partition(const Ort::ConstGraph& graph, Support& support,
                                const Ort::Logger& logger);

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_
