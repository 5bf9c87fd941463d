#include "plugins/common/sources.h"

#include <optional>
#include <utility>

#include "quern/ops.h"

namespace quern {
namespace {

std::optional<Operand> Reshaped(const Operand& operand, const Extents& shape) {
  std::optional<Extents> strides =
      operand.IsDense() ? DenseStrides(shape) : operand.StridesAs(shape);
  if (!strides) return std::nullopt;
  return Operand{operand.value, shape, *std::move(strides), operand.offset};
}

bool CastsBytes(const Graph& graph, const Node& node) {
  return node.op == QUERN_OP_CAST && IsByte(graph.type(node.inputs[0]).element) &&
         graph.type(node.outputs[0]).element == Type::kFloat32;
}

}  // namespace

Sources::Sources(const Graph& graph, const Uses& uses, const FusionRules& rules)
    : graph_(graph), uses_(uses), rules_(rules), free_(graph.nodes.size()) {
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    operands_.push_back(Operand::Dense(value, graph.shape(value)));
  }
  RedirectToOutputs();

  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool casts = CastsBytes(graph, node);
    if (node.op != QUERN_OP_RESHAPE && node.op != QUERN_OP_VIEW && !casts) continue;
    const ValueId output = node.outputs[0];
    if (uses.is_output[output]) continue;
    if (casts) {
      free_[index] = AllCanReadBytes(output) && AllCanRead(output, Of(node.inputs[0]));
      if (free_[index]) operands_[output] = Of(node.inputs[0]);
    } else if (node.op == QUERN_OP_RESHAPE) {
      free_[index] = true;
      operands_[output] = *Reshaped(Of(node.inputs[0]), graph.shape(output));
    } else if (Operand viewed = Viewed(node);
               !graph.constant(viewed.value) && AllCanRead(output, viewed)) {
      free_[index] = true;
      operands_[output] = std::move(viewed);
    }
  }
}

Operand Sources::Viewed(const Node& view) const {
  const Operand& source = Of(view.inputs[0]);
  return {source.value, graph_.shape(view.outputs[0]), view.attributes.ExtentsOf("strides"),
          source.offset + view.attributes.ExtentOf("offset")};
}

// A value that is reshaped into an output of the graph is computed right there.
void Sources::RedirectToOutputs() {
  for (const ValueId output : graph_.outputs) {
    ValueId origin = output;
    int producer = uses_.producer[origin];
    while (producer >= 0 && graph_.nodes[producer].op == QUERN_OP_RESHAPE) {
      origin = graph_.nodes[producer].inputs[0];
      producer = uses_.is_output[origin] ? -1 : uses_.producer[origin];
    }
    if (origin == output || producer < 0 || operands_[origin].value != origin) continue;
    operands_[origin].value = output;
    free_[uses_.producer[output]] = true;
  }
}

bool Sources::AllCanRead(ValueId value, const Operand& operand) const {
  if (uses_.is_output[value]) return false;
  for (const int index : uses_.readers[value]) {
    const Node& reader = graph_.nodes[index];
    if (reader.op == QUERN_OP_RESHAPE) {
      const auto reshaped = Reshaped(operand, graph_.shape(reader.outputs[0]));
      if (!reshaped || !AllCanRead(reader.outputs[0], *reshaped)) return false;
    } else if (reader.op == QUERN_OP_VIEW) {
      if (!operand.IsDense()) return false;
    } else if (!operand.IsDense() || operand.offset != 0) {
      for (size_t input = 0; input < reader.inputs.size(); ++input) {
        if (reader.inputs[input] == value && !rules_.ReadsStrided(reader, input, operand)) {
          return false;
        }
      }
    }
  }
  return true;
}

bool Sources::AllCanReadBytes(ValueId value) const {
  if (uses_.is_output[value]) return false;
  for (const int index : uses_.readers[value]) {
    const Node& reader = graph_.nodes[index];
    for (size_t input = 0; input < reader.inputs.size(); ++input) {
      if (reader.inputs[input] != value) continue;
      const bool reshapes = reader.op == QUERN_OP_RESHAPE;
      if (!(reshapes ? AllCanReadBytes(reader.outputs[0]) : rules_.ReadsBytes(reader, input))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace quern
