#include "base/ir/graph.h"

#include <algorithm>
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

Attribute::Attribute(std::string_view name, AttributeValue value)
    : name(name), value(std::move(value)) {}

Attribute::Attribute(std::string_view name, AttributeValue hints, const Extents& numbers)
    : name(name), value(std::move(hints)), varying(numbers.varies() ? numbers : Extents()) {}

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Attribute> attributes) : attributes_(attributes) {}
Attributes::Attributes(const Attributes&) = default;
Attributes::Attributes(Attributes&&) noexcept = default;
Attributes& Attributes::operator=(const Attributes&) = default;
Attributes& Attributes::operator=(Attributes&&) noexcept = default;
Attributes::~Attributes() = default;

Attributes& Attributes::Set(Attribute attribute) {
  const auto old = std::ranges::find(attributes_, attribute.name, &Attribute::name);
  if (old != attributes_.end()) {
    *old = std::move(attribute);
  } else {
    attributes_.push_back(std::move(attribute));
  }
  return *this;
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(attributes_, [&](const Attribute& attribute) { return attribute.name == name; });
}

const Attribute* Attributes::Named(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found != attributes_.end() ? &*found : nullptr;
}

bool Attributes::Has(std::string_view name) const { return Named(name) != nullptr; }

Extent Attributes::ExtentOf(std::string_view name, Extent otherwise) const {
  const Attribute* attribute = Named(name);
  if (attribute == nullptr || !std::holds_alternative<int64_t>(attribute->value)) return otherwise;
  return attribute->varying.empty() ? Extent(Int(name)) : attribute->varying[0];
}

Extents Attributes::ExtentsOf(std::string_view name) const {
  const Attribute* attribute = Named(name);
  if (attribute == nullptr || !std::holds_alternative<Shape>(attribute->value)) return {};
  return attribute->varying.empty() ? Extents(Ints(name)) : attribute->varying;
}

Attributes Attributes::At(Variables variables) const {
  Attributes fixed = *this;
  for (Attribute& attribute : fixed.attributes_) {
    if (attribute.varying.empty()) continue;
    const Shape numbers = std::exchange(attribute.varying, {}).At(variables);
    const bool is_list = std::holds_alternative<Shape>(attribute.value);
    attribute.value = is_list ? AttributeValue(numbers) : AttributeValue(numbers[0]);
  }
  return fixed;
}

const AttributeValue* Attributes::Find(std::string_view name) const {
  const Attribute* attribute = Named(name);
  if (attribute == nullptr) return nullptr;
  for (const Extent number : attribute->varying) number.Fix();
  return &attribute->value;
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
