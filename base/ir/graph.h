// A graph of operators. The same form serves a model as it was imported, where only constants have
// types, and the canonical graphs that plugins compile, where all values do.

#ifndef QUERN_BASE_IR_GRAPH_H_
#define QUERN_BASE_IR_GRAPH_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/ir/constant.h"
#include "base/ir/extent.h"
#include "base/ir/tensor.h"

namespace quern {

using ValueId = int32_t;
inline constexpr ValueId kNoValue = QUERN_NO_VALUE;

struct Graph;

struct Value {
  std::string name;
  ValueType type;
  ConstantPtr constant;  // Null for a value that is computed or passed in.
};

// The last three kinds never reach a plugin.
using AttributeValue =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, Value, std::shared_ptr<const Graph>>;

struct Attribute {
  Attribute(std::string_view name, AttributeValue value);
  Attribute(std::string_view name, const std::same_as<Extent> auto& number)
      : Attribute(name, number.hint(), Extents{number}) {}
  Attribute(std::string_view name, const std::same_as<Extents> auto& numbers)
      : Attribute(name, numbers.hints(), numbers) {}
  Attribute(std::string_view name, AttributeValue hints, const Extents& numbers);

  std::string name;
  AttributeValue value;
  Extents varying;  // Empty, or whole numbers of which some vary; `value` then has their hints.
};

// Its special members are out of line: inlined, they make up much of the library's code.
class Attributes {
 public:
  Attributes();
  Attributes(std::initializer_list<Attribute> attributes);
  Attributes(const Attributes&);
  Attributes(Attributes&&) noexcept;
  Attributes& operator=(const Attributes&);
  Attributes& operator=(Attributes&&) noexcept;
  ~Attributes();

  Attributes& Set(Attribute attribute);
  template <typename T = AttributeValue>
  Attributes& Set(std::string_view name, T&& value) {
    return Set({name, std::forward<T>(value)});
  }
  void Erase(std::string_view name);
  bool Has(std::string_view name) const;

  // Whole numbers that may vary. The accessors after these fix them.
  Extent ExtentOf(std::string_view name, Extent otherwise = 0) const;
  Extents ExtentsOf(std::string_view name) const;  // Empty if absent.
  Attributes At(Variables variables) const;

  const AttributeValue* Find(std::string_view name) const;

  // Null if it is absent or of another kind.
  template <typename T>
  const T* Get(std::string_view name) const {
    return std::get_if<T>(Find(name));
  }

  int64_t Int(std::string_view name, int64_t otherwise = 0) const;
  float Float(std::string_view name, float otherwise = 0) const;
  std::string_view Text(std::string_view name, std::string_view otherwise = "") const;
  const std::vector<int64_t>& Ints(std::string_view name) const;  // Empty if absent.
  const std::vector<float>& Floats(std::string_view name) const;

  auto begin() const { return attributes_.begin(); }
  auto end() const { return attributes_.end(); }

 private:
  const Attribute* Named(std::string_view name) const;

  std::vector<Attribute> attributes_;
};

struct Node {
  std::string op;
  std::string name;  // The model's name for the node that this one is, or comes from.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;

  // kNoValue for an optional input that is left out.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
};

// How messages name a node: Conv "stem".
std::string NodeText(std::string_view op, std::string_view name);

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // Each comes after those that it reads from.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  ValueId AddValue(Value value);
  const ValueType& type(ValueId value) const { return values[value].type; }
  const Extents& shape(ValueId value) const { return values[value].type.shape; }
  const ConstantPtr& constant(ValueId value) const { return values[value].constant; }
};

// Who writes and who reads each value, by their places in Graph::nodes.
struct Uses {
  explicit Uses(const Graph& graph);

  // The one node that reads a value that is no output of the graph; else -1.
  int OnlyReader(ValueId value) const;

  std::vector<int> producer;              // -1 for inputs and constants.
  std::vector<std::vector<int>> readers;  // Ascending, each once.
  std::vector<bool> is_output;
};

}  // namespace quern

#endif  // QUERN_BASE_IR_GRAPH_H_
