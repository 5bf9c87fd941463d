// Walks a graph with a Builder, and sets aside the nodes that the Builder cannot take yet.

#ifndef QUERN_RUNTIME_COMPILER_WALKER_H_
#define QUERN_RUNTIME_COMPILER_WALKER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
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

// The nodes that wait for a value's elements, for a call, or for one another.
struct Deferred {
  ValueId AddValue(Value value, ValueId built = kNoValue);

  // A sequence that the routine is given. No Builder ever sees one.
  ValueRef AddSequence(std::string name);
  bool IsSequence(ValueRef value) const { return value.deferred && sequences.contains(value.id); }

  // The stand-in for one of the Builder's values, which is added at its first use.
  ValueId Refer(ValueRef term, const Builder& builder);

  Graph graph;                  // Without inputs and outputs.
  std::vector<ValueId> source;  // For each value, the Builder's that it stands for, or kNoValue.
  std::vector<bool> deciding;   // For each value.
  std::unordered_map<ValueId, ValueId> stand_ins;
  std::unordered_set<ValueId> sequences;
};

class Walker {
 public:
  // The options outlive it. `repeats` is as in Routine.
  Walker(const BuilderOptions& options, bool repeats)
      : options_(options), builder_(options), repeats_(repeats) {}

  // A walker with a graph of its own, which shares this one's limit on nodes.
  Walker ForLoopBody() const { return {options_, nodes_walked_}; }

  const BuilderOptions& options() const { return options_; }
  Builder& builder() { return builder_; }
  Deferred& deferred() { return deferred_; }

  // Of one that is not deferred.
  const Value& ValueOf(ValueRef value) const { return builder_.graph().values[value.id]; }

  // Returns the graph's outputs.
  StatusOr<ValueRefs> Walk(const Graph& graph, const ValueRefs& inputs);

  // Refuses at once a graph that cannot be walked so many times.
  Status CheckRoomFor(const Graph& graph, int64_t times) const;

  // Each reads only the count of the node's outputs, and none of its inputs. `Apply` chooses among
  // the other two and the forms of control flow. `names` is the graph that has the node's outputs.
  StatusOr<ValueRefs> Apply(const Node& node, const ValueRefs& inputs,
                            const Graph* names = nullptr);
  StatusOr<ValueRefs> Emit(const Node& node, const ValueRefs& inputs);
  ValueRefs Defer(const Node& node, const ValueRefs& inputs, const Graph* names = nullptr);

  // An operator of one output, under the name of `origin`.
  StatusOr<ValueRef> Apply(std::string_view op, const Node& origin, const ValueRefs& inputs,
                           Attributes attributes = {});
  StatusOr<ValueRef> Integers(const Shape& shape, std::span<const int64_t> values);

 private:
  Walker(const BuilderOptions& options, std::shared_ptr<int64_t> nodes_walked)
      : options_(options),
        builder_(options),
        repeats_(true),
        nodes_walked_(std::move(nodes_walked)) {}

  bool IsComputed(ValueRef value) const;
  bool Decides(const Node& node, size_t index, ValueRef input) const;
  StatusOr<ValueRefs> InlineIf(const Node& node, const ValueRefs& inputs);
  StatusOr<ValueRefs> SliceByIndices(const Node& node, const ValueRefs& inputs);

  const BuilderOptions& options_;
  Builder builder_;
  Deferred deferred_;
  const bool repeats_;
  std::shared_ptr<int64_t> nodes_walked_ = std::make_shared<int64_t>();
};

// Whether a deferred node of that operator becomes a call, as soon as its inputs are there.
bool IsCalled(std::string_view op);

// The subgraph in that attribute, if it has so many inputs and at least so many outputs.
StatusOr<const Graph*> Subgraph(const Node& node, std::string_view attribute, size_t inputs,
                                size_t outputs);

template <typename... Pieces>
Status Refuse(const Node& node, const Pieces&... pieces) {
  return Error(QUERN_INVALID_ARGUMENT, "node \"", node.name, "\" (", node.op, "): ", pieces...);
}

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_WALKER_H_
