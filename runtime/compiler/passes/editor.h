// How a pass changes a graph. The graph stands still while the pass looks for patterns in it; the
// pass adds nodes beside it and says which values they replace. Committing then orders the nodes
// and drops what is no longer needed, so no pass deletes or moves anything itself.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_EDITOR_H_
#define QUERN_RUNTIME_COMPILER_PASSES_EDITOR_H_

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "base/ir/symbols.h"
#include "runtime/compiler/composites/negotiation.h"

namespace quern::passes {

class Editor {
 public:
  explicit Editor(Graph graph, TakesComposite takes = {});

  // ---- The graph as of the last commit. A node that is not there, or is not `op`, is null.

  const Graph& graph() const { return graph_; }
  const Uses& uses() const { return uses_; }
  const Node* Producer(ValueId value, std::string_view op = "") const;
  const Node* OnlyReader(ValueId value, std::string_view op = "") const;

  // ---- Its values, and those added since. References last until the next commit.

  const Value& value(ValueId id) const;
  const ValueType& type(ValueId id) const { return value(id).type; }
  const Extents& shape(ValueId id) const { return value(id).type.shape; }
  bool IsConstant(ValueId id) const { return value(id).constant != nullptr; }

  // The elements of a float32 constant that is small enough to read in passing.
  std::optional<std::vector<float>> Floats(ValueId id) const;

  // The element of a float32 constant that has only one.
  std::optional<float> Scalar(ValueId id) const;

  // ---- Changes. Adding a value throws a refusal once the compilation is cancelled.

  // Nodes that are added from now on take this one's name, and run about when it did. Guards are
  // put down to it.
  void StandIn(const Node& node);

  ValueId Add(std::string_view op, std::vector<ValueId> inputs, Attributes attributes,
              ValueType type);

  // The same for a composite; kNoValue if the target declines it.
  ValueId AddComposite(std::string_view op, std::vector<ValueId> inputs, Attributes attributes,
                       ValueType type);

  ValueId AddConstant(ValueType type, const void* elements);
  ValueId AddConstant(Value constant) { return AddValue(std::move(constant)); }

  // An operator on constants, as a constant, so nothing of it may vary. If that fails, so does the
  // commit.
  ValueId Fold(std::string_view op, const std::vector<ValueId>& inputs,
               const Attributes& attributes, ValueType type);

  // Adds no node for a constant, or if the value has that shape.
  ValueId Reshape(ValueId id, const Extents& shape);

  // All that read `old` will read `replacement`, which must not depend on it.
  void Replace(ValueId old, ValueId replacement);
  bool IsReplaced(ValueId old) const { return replacements_[old] != kNoValue; }

  // Replaces all of a node's outputs with those of the same node on other inputs.
  void ReplaceInputs(const Node& node, std::vector<ValueId> inputs);

  // Renumbers the values.
  Status Commit();

  Graph Release() && { return std::move(graph_); }

 private:
  struct AddedNode {
    Node node;
    size_t position;  // Of the node that it stands in for.
  };

  ValueId AddValue(Value value);
  ValueId Resolve(ValueId id);
  std::vector<Node> TakeNodes();

  Graph graph_;
  Uses uses_;
  TakesComposite takes_;
  std::deque<Value> added_values_;
  std::vector<AddedNode> added_nodes_;
  std::vector<ValueId> replacements_;
  const Node* origin_ = nullptr;
  std::optional<GuardScope> guard_scope_;
  bool changed_ = true;  // At first, to drop what is unused.
  Status status_;
};

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_EDITOR_H_
