#include "base/ir/graph_abi.h"

#include <memory>
#include <string>

#include "base/ir/symbols.h"

namespace quern {
namespace {

class BorrowedConstant : public Constant {
 public:
  BorrowedConstant(const quern_plugin_value& value, size_t size)
      : Constant(value.constant_id, size), value_(value) {}

  Status Read(void* destination) const override {
    return FromError(value_.read(&value_, destination));
  }

 private:
  const quern_plugin_value& value_;
};

quern_error* ReadConstant(const quern_plugin_value* value, void* destination) {
  return Guard([&] { return static_cast<const Constant*>(value->owner)->Read(destination); });
}

AttributeValue ImportAttribute(const quern_attribute& attribute) {
  const auto* ints = static_cast<const int64_t*>(attribute.values);
  const auto* floats = static_cast<const float*>(attribute.values);
  const auto* text = static_cast<const char*>(attribute.values);
  switch (attribute.kind) {
    case QUERN_ATTRIBUTE_INT:
      return *ints;
    case QUERN_ATTRIBUTE_FLOAT:
      return *floats;
    case QUERN_ATTRIBUTE_TEXT:
      return std::string(text, text + attribute.count);
    case QUERN_ATTRIBUTE_INTS:
      return std::vector(ints, ints + attribute.count);
    case QUERN_ATTRIBUTE_FLOATS:
      return std::vector(floats, floats + attribute.count);
    default:
      return Value{};  // A newer kind: present, but of no use.
  }
}

void ImportVariation(const quern_variation& variation, Symbols& symbols, Graph& graph) {
  Polynomial sum;
  for (const quern_term& term : std::span(variation.terms, variation.term_count)) {
    Polynomial product = term.coefficient;
    for (const uint8_t variable : std::span(term.variables, term.degree)) {
      product = product * Polynomial::Of(variable);
    }
    sum = sum + product;
  }
  const Extent number = symbols.Of(sum);
  if (variation.attribute == nullptr) {
    graph.values[variation.owner].type.shape[variation.index] = number;
    return;
  }
  Attributes& attributes = graph.nodes[variation.owner].attributes;
  if (Extents list = attributes.ExtentsOf(variation.attribute); !list.empty()) {
    list[variation.index] = number;
    attributes.Set(variation.attribute, list);
  } else {
    attributes.Set(variation.attribute, number);
  }
}

}  // namespace

ExportedNode::ExportedNode(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    const auto add = [&](int32_t kind, const void* values, size_t count) {
      attributes_.push_back({sizeof(quern_attribute), attribute.name.c_str(), kind, count, values});
    };
    if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
      add(QUERN_ATTRIBUTE_INT, integer, 1);
    } else if (const auto* real = std::get_if<float>(&attribute.value)) {
      add(QUERN_ATTRIBUTE_FLOAT, real, 1);
    } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
      add(QUERN_ATTRIBUTE_TEXT, text->c_str(), text->size());
    } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value)) {
      add(QUERN_ATTRIBUTE_INTS, integers->data(), integers->size());
    } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute.value)) {
      add(QUERN_ATTRIBUTE_FLOATS, reals->data(), reals->size());
    }
  }
  for (const quern_attribute& attribute : attributes_) attribute_pointers_.push_back(&attribute);
  node_ = {.struct_size = sizeof(quern_node),
           .op = node.op.c_str(),
           .name = node.name.c_str(),
           .input_count = node.inputs.size(),
           .inputs = node.inputs.data(),
           .output_count = node.outputs.size(),
           .outputs = node.outputs.data(),
           .attribute_count = attribute_pointers_.size(),
           .attributes = attribute_pointers_.data()};
}

void ExportedGraph::AddVariations(int32_t owner, const char* attribute, const Extents& numbers,
                                  bool may_vary) {
  for (size_t index = 0; index < numbers.size(); ++index) {
    if (!may_vary) numbers[index].Fix();
    const Polynomial* polynomial = numbers[index].polynomial();
    if (polynomial == nullptr) continue;
    if (variables_.empty()) variables_ = numbers[index].symbols()->hints();
    std::vector<quern_term>& terms = terms_.emplace_back();
    for (const Polynomial::Term& term : polynomial->terms()) {
      terms.push_back({term.coefficient, term.degree, term.factors.data()});
    }
    variations_.push_back(
        {sizeof(quern_variation), owner, attribute, index, terms.size(), terms.data()});
    variation_pointers_.push_back(&variations_.back());
  }
}

ExportedGraph::ExportedGraph(const Graph& graph, bool takes_extents) {
  for (const Value& value : graph.values) {
    const GuardScope scope(value.name);
    AddVariations(std::ssize(values_), nullptr, value.type.shape, takes_extents);
    values_.push_back({.struct_size = sizeof(quern_plugin_value),
                       .name = value.name.c_str(),
                       .type = static_cast<int32_t>(value.type.element),
                       .rank = value.type.rank(),
                       .shape = shapes_.emplace_back(value.type.shape.hints()).data(),
                       .constant_id = value.constant ? value.constant->id() : 0,
                       .read = value.constant ? ReadConstant : nullptr,
                       .owner = value.constant.get()});
  }
  for (const quern_plugin_value& value : values_) value_pointers_.push_back(&value);
  for (const Node& node : graph.nodes) {
    const GuardScope scope(node.name);
    for (const Attribute& attribute : node.attributes) {
      AddVariations(std::ssize(nodes_), attribute.name.c_str(), attribute.varying, takes_extents);
    }
    node_pointers_.push_back(nodes_.emplace_back(node).get());
  }
  graph_ = {.struct_size = sizeof(quern_plugin_graph),
            .value_count = value_pointers_.size(),
            .values = value_pointers_.data(),
            .node_count = node_pointers_.size(),
            .nodes = node_pointers_.data(),
            .input_count = graph.inputs.size(),
            .inputs = graph.inputs.data(),
            .output_count = graph.outputs.size(),
            .outputs = graph.outputs.data(),
            .variable_count = variables_.size(),
            .variables = variables_.data(),
            .variation_count = variation_pointers_.size(),
            .variations = variation_pointers_.data()};
}

Node ImportNode(const quern_node& node) {
  Node result = {.op = node.op,
                 .name = node.name != nullptr ? node.name : "",
                 .inputs = {node.inputs, node.inputs + node.input_count},
                 .outputs = {node.outputs, node.outputs + node.output_count},
                 .attributes = {}};
  for (const quern_attribute* attribute : std::span(node.attributes, node.attribute_count)) {
    result.attributes.Set(attribute->name, ImportAttribute(*attribute));
  }
  return result;
}

std::span<const int64_t> VariablesOf(const quern_plugin_graph& graph) {
  if (graph.struct_size <= offsetof(quern_plugin_graph, variable_count)) return {};
  return {graph.variables, graph.variable_count};
}

Graph ImportGraph(const quern_plugin_graph& graph, Symbols* symbols) {
  Graph result;
  for (const quern_plugin_value* value : std::span(graph.values, graph.value_count)) {
    const TensorType type = {static_cast<Type>(value->type),
                             {value->shape, value->shape + value->rank}};
    ConstantPtr constant;
    if (value->constant_id != 0)
      constant = std::make_shared<BorrowedConstant>(*value, type.bytes());
    result.AddValue({value->name, type, constant});
  }
  for (const quern_node* node : std::span(graph.nodes, graph.node_count)) {
    result.nodes.push_back(ImportNode(*node));
  }
  result.inputs.assign(graph.inputs, graph.inputs + graph.input_count);
  result.outputs.assign(graph.outputs, graph.outputs + graph.output_count);
  if (symbols == nullptr || VariablesOf(graph).empty()) return result;
  for (const quern_variation* variation : std::span(graph.variations, graph.variation_count)) {
    ImportVariation(*variation, *symbols, result);
  }
  return result;
}

}  // namespace quern
