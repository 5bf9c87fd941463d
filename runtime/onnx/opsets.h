// What the standard operators' attributes are, and how the operators have changed.

#ifndef QUERN_RUNTIME_ONNX_OPSETS_H_
#define QUERN_RUNTIME_ONNX_OPSETS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/ir/graph.h"

namespace quern::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

// Whether any standard or canonical operator has an attribute of this name.
bool IsAttributeName(std::string_view name);

// Refuses an attribute of the wrong kind, which would otherwise be taken for an absent one.
// Integers will do for floats.
Status CheckAttributeKinds(Node& node);

// Respells a node of `opset` as the newest ONNX has it. What the node then reads is added to
// `graph`. Two old meanings have no such spelling, and get an attribute of quern's own:
// - `flatten` on Softmax, LogSoftmax and Hardmax: all axes from `axis` on count as one.
// - `nearest_mode` "quern.legacy" on Resize: round up when shrinking, and down otherwise.
Status Upgrade(int64_t opset, Node& node, Graph& graph);

// Constants that hold an attribute's numbers.
Value ScalarValue(int64_t number);
Value ScalarValue(float number);
Value ListValue(const std::vector<int64_t>& numbers);
Value ListValue(const std::vector<float>& numbers);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_OPSETS_H_
