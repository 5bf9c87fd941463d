// What names mean in a graph, a subgraph, or one call of a local function.

#ifndef QUERN_RUNTIME_ONNX_SCOPE_H_
#define QUERN_RUNTIME_ONNX_SCOPE_H_

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/ir/graph.h"

namespace quern::onnx {

// The names must outlive it.
class Scope {
 public:
  // New values are added to `graph`, with `prefix` before their names. `outer`, if there is one, is
  // the scope of the node that holds `graph`.
  Scope(Graph& graph, std::string prefix, Scope* outer)
      : graph_(graph), prefix_(std::move(prefix)), outer_(outer) {}

  Graph& graph() const { return graph_; }
  const std::string& prefix() const { return prefix_; }

  // Whether this scope itself has the name.
  bool Has(std::string_view name) const { return values_.contains(name); }

  // Each refuses a name that is taken.
  StatusOr<ValueId> Define(std::string_view name);
  Status Bind(std::string_view name, ValueId value);

  // kNoValue for the empty name. A name from further out is given a value in this graph.
  StatusOr<ValueId> Find(std::string_view name);

  // Has subgraphs capture a constant, where they would copy it. False if they already do.
  bool MarkReplaceable(ValueId constant) { return replaceable_.insert(constant).second; }

  // The outer graph's values that were found, each with the value that stands for it here.
  const std::map<ValueId, ValueId>& captures() const { return captures_; }

 private:
  Graph& graph_;
  std::string prefix_;
  Scope* outer_;
  std::unordered_map<std::string_view, ValueId> values_;
  std::unordered_set<ValueId> replaceable_;
  std::map<ValueId, ValueId> captures_;
};

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_SCOPE_H_
