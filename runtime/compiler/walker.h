// Walks a graph with a Builder, and sets aside the nodes that the Builder cannot take yet.

#ifndef QUERN_RUNTIME_COMPILER_WALKER_H_
#define QUERN_RUNTIME_COMPILER_WALKER_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/lower/builder.h"

namespace quern {

// A value of the Builder's graph, or one that is deferred.
struct ValueRef {
  bool present() const { return id != kNoValue; }

  ValueId id = kNoValue;
  bool deferred = false;
};
using ValueRefs = std::vector<ValueRef>;

// The nodes that wait for a value's elements, for a loop, or for one another.
struct Deferred {
  // The stand-in for one of the Builder's values, which is added at its first use.
  ValueId Refer(ValueRef term, const Graph& built);

  Graph graph;                  // Without inputs and outputs.
  std::vector<ValueId> source;  // For each value, the Builder's that it stands for, or kNoValue.
  std::vector<bool> deciding;   // For each value.
  std::unordered_map<ValueId, ValueId> stand_ins;
};

class Walker {
 public:
  explicit Walker(Builder& builder) : builder_(builder) {}

  // Returns the graph's outputs.
  StatusOr<ValueRefs> Walk(const Graph& graph, const ValueRefs& inputs);

  Deferred& deferred() { return deferred_; }

 private:
  // Only the count of the node's outputs matters, and none of its inputs.
  StatusOr<ValueRefs> Apply(const Node& node, const ValueRefs& inputs,
                            const Graph* names = nullptr);
  StatusOr<ValueRef> Apply(std::string_view op, const Node& origin, const ValueRefs& inputs,
                           Attributes attributes = {});
  ValueRefs Defer(const Node& node, const ValueRefs& inputs, const Graph* names);
  bool Decides(const Node& node, size_t index, ValueRef input) const;

  StatusOr<ValueRefs> InlineIf(const Node& node, const ValueRefs& inputs);
  StatusOr<ValueRefs> UnrollScan(const Node& node, const ValueRefs& inputs);
  StatusOr<ValueRef> Stack(const Node& scan, ValueRefs slices, size_t output, bool empty);
  StatusOr<ValueRef> Integers(Shape shape, std::span<const int64_t> values);

  Builder& builder_;
  Deferred deferred_;
  int64_t nodes_walked_ = 0;
};

// The subgraph in that attribute, if it has so many inputs and at least so many outputs.
StatusOr<const Graph*> Subgraph(const Node& node, std::string_view attribute, size_t inputs,
                                size_t outputs);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_WALKER_H_
