#include "base/ir/graph.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace quern {
namespace {

template <typename T>
const T& OrEmpty(const T* list) {
  static constinit const T kEmpty;
  return list != nullptr ? *list : kEmpty;
}

}  // namespace

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Attribute> attributes) : attributes_(attributes) {}
Attributes::Attributes(const Attributes&) = default;
Attributes::Attributes(Attributes&&) noexcept = default;
Attributes& Attributes::operator=(const Attributes&) = default;
Attributes& Attributes::operator=(Attributes&&) noexcept = default;
Attributes::~Attributes() = default;

Attributes& Attributes::Set(std::string_view name, AttributeValue value) {
  for (Attribute& attribute : attributes_) {
    if (attribute.name == name) {
      attribute.value = std::move(value);
      return *this;
    }
  }
  attributes_.push_back({std::string(name), std::move(value)});
  return *this;
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(attributes_, [&](const Attribute& attribute) { return attribute.name == name; });
}

const AttributeValue* Attributes::Find(std::string_view name) const {
  for (const Attribute& attribute : attributes_) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

int64_t Attributes::Int(std::string_view name, int64_t otherwise) const {
  const auto* value = Get<int64_t>(name);
  return value != nullptr ? *value : otherwise;
}

float Attributes::Float(std::string_view name, float otherwise) const {
  const auto* value = Get<float>(name);
  return value != nullptr ? *value : otherwise;
}

std::string_view Attributes::Text(std::string_view name, std::string_view otherwise) const {
  const auto* value = Get<std::string>(name);
  return value != nullptr ? *value : otherwise;
}

const std::vector<int64_t>& Attributes::Ints(std::string_view name) const {
  return OrEmpty(Get<std::vector<int64_t>>(name));
}

const std::vector<float>& Attributes::Floats(std::string_view name) const {
  return OrEmpty(Get<std::vector<float>>(name));
}

std::string NodeText(std::string_view op, std::string_view name) {
  return name.empty() ? std::string(op) : absl::StrCat(op, " \"", name, "\"");
}

ValueId Graph::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

Uses::Uses(const Graph& graph)
    : producer(graph.values.size(), -1),
      readers(graph.values.size()),
      is_output(graph.values.size()) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input == kNoValue) continue;
      if (readers[input].empty() || readers[input].back() != index) readers[input].push_back(index);
    }
    for (const ValueId output : graph.nodes[index].outputs) {
      if (output != kNoValue) producer[output] = index;
    }
  }
  for (const ValueId output : graph.outputs) is_output[output] = true;
}

int Uses::OnlyReader(ValueId value) const {
  return !is_output[value] && readers[value].size() == 1 ? readers[value][0] : -1;
}

}  // namespace quern
