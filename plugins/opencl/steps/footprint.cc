#include "plugins/opencl/steps/footprint.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/lower.h"

namespace quern::opencl {
namespace {

// Twice the most by which a copy grows: from one byte of bits to a chunk for each of two planes.
// Nodes that are further below the limit are spared the trial.
constexpr size_t kMostGrowth = 64;

Graph GraphOf(const Graph& graph, Node node) {
  Graph alone;
  for (ValueId& input : node.inputs) {
    if (input == kNoValue) continue;
    input = alone.AddValue(graph.values[input]);
    if (!alone.constant(input)) alone.inputs.push_back(input);
  }
  for (ValueId& output : node.outputs) {
    if (output == kNoValue) continue;
    output = alone.outputs.emplace_back(alone.AddValue(graph.values[output]));
  }
  alone.nodes.push_back(std::move(node));
  return alone;
}

size_t LargestTensor(const Graph& graph, const Node& node) {
  size_t bytes = 0;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value != kNoValue) bytes = std::max<size_t>(bytes, graph.type(value).bytes().hint());
    }
  }
  return bytes;
}

}  // namespace

std::string FootprintDeclineReason(const Graph& graph, const Node& node, const Target& target) {
  const size_t own = LargestTensor(graph, node);
  const size_t limit =
      std::min(target.capabilities.max_buffer_bytes, std::max(own, kMostIndexedBytes));
  if (own <= limit / kMostGrowth || target.is_custom(node)) return "";

  const Graph alone = GraphOf(graph, node);
  for (const Step& step : Lower(alone, target).value_or(std::vector<Step>())) {
    size_t least = SIZE_MAX;
    for (size_t variant = 0; variant < step.variants.size() && least > limit; ++variant) {
      least = std::min(least, LargestStorage(step.launches(variant)));
    }
    if (least <= limit) continue;
    return absl::StrCat("it needs a buffer of ", least,
                        " bytes, which is too large for the device");
  }
  return "";
}

}  // namespace quern::opencl
