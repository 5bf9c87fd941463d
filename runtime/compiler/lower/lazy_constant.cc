#include "runtime/compiler/lower/lazy_constant.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/ir/operator_table.h"
#include "runtime/cancellation.h"

namespace quern::ops {
namespace {

// What reading a constant takes.
struct Effort {
  int depth = 0;
  double work = 0;  // In bytes touched, by all of the steps.
  double size = 0;  // Of the largest step.
};

Effort EffortOf(const Kernel& kernel, const Constants& inputs);

// Input number `in_place`, if there is one, is read into the first output and overwritten there.
void Run(const Kernel& kernel, const Constants& inputs, void* const* outputs, int in_place = -1) {
  std::vector<std::unique_ptr<std::byte[]>> temporaries;
  const auto allocate = [&](size_t size) -> void* {
    return temporaries.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get();
  };
  std::vector<const void*> pointers(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i] == nullptr) continue;
    pointers[i] = inputs[i]->resident();
    if (pointers[i] != nullptr) continue;
    void* const copy = i == in_place ? outputs[0] : allocate(inputs[i]->size());
    RequireOk(inputs[i]->Read(copy));
    pointers[i] = copy;
  }
  kernel.run(
      {pointers.data(), outputs, allocate(kernel.workspace_bytes), CancellationScope::Flag()});
}

class LazyConstant : public Constant {
 public:
  LazyConstant(uint64_t id, Kernel kernel, Constants inputs, int in_place, Recipe recipe)
      : Constant(id, kernel.outputs[0].bytes()),
        effort_(EffortOf(kernel, inputs)),
        kernel_(std::move(kernel)),
        inputs_(std::move(inputs)),
        in_place_(in_place),
        recipe_(std::move(recipe)) {}

  Status Read(void* destination) const override {
    return CatchRefusal([&] { Run(kernel_, inputs_, &destination, in_place_); });
  }

  const Effort& effort() const { return effort_; }
  const Recipe& recipe() const { return recipe_; }

 private:
  Effort effort_;
  Kernel kernel_;
  Constants inputs_;
  int in_place_;
  Recipe recipe_;
};

Effort EffortOf(const Kernel& kernel, const Constants& inputs) {
  const auto bytes = static_cast<double>(kernel.outputs[0].bytes());
  Effort total = {1, bytes * static_cast<double>(kernel.work_per_element), bytes};
  for (const ConstantPtr& input : inputs) {
    if (input == nullptr) continue;
    const auto size = static_cast<double>(input->size());
    const auto* lazy = dynamic_cast<const LazyConstant*>(input.get());
    const Effort effort = lazy != nullptr ? lazy->effort() : Effort{0, size, size};
    total = {std::max(total.depth, effort.depth + 1), total.work + effort.work,
             std::max(total.size, effort.size)};
  }
  return total;
}

// Bytes that tell any two nodes apart.
class Description {
 public:
  template <typename T>
  void Add(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else if constexpr (std::is_same_v<T, ValueType>) {
      Add(value.element);
      Add(Shape(value.shape));
    } else if constexpr (requires { value.size(); }) {
      Add(value.size());
      for (const auto& element : value) Add(element);
    }
    // No kernel reads an attribute that is a tensor or a graph.
  }

  uint64_t Id() const { return HashedConstantId(std::as_bytes(std::span(bytes_))); }

 private:
  std::string bytes_;
};

// A constant may outlive the Symbols, to which even an extent that has been fixed still points.
Kernel PrepareWithPlainNumbers(const Signature& node) {
  const Attributes attributes = node.attributes.At({});
  const Extents shape = node.shape != nullptr ? node.shape->hints() : Shape();
  Signature plain = {node.op, {}, attributes, node.shape != nullptr ? &shape : nullptr, node.to};
  std::vector<ValueType> types;
  types.reserve(node.inputs.size());
  for (const ValueType* type : node.inputs) {
    plain.inputs.push_back(type != nullptr ? &types.emplace_back(type->hint()) : nullptr);
  }
  return FindKernel(node.op)->prepare(plain);
}

}  // namespace

ConstantPtr MakeLazyConstant(const Signature& node, Constants inputs) {
  Kernel kernel = PrepareWithPlainNumbers(node);
  const ValueType& output = kernel.outputs[0];
  Description description;
  description.Add(node.op);
  description.Add(output);
  // It holds plain numbers, since a constant may outlive the variables of its graph.
  Recipe recipe = {
      std::string(node.op), std::vector<Value>(inputs.size()), {}, output.shape.hints()};
  int in_place = -1;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    description.Add(inputs[i] != nullptr ? inputs[i]->id() : 0);
    if (inputs[i] == nullptr) continue;
    recipe.inputs[i] = {"", {node.input(i).element, node.input(i).shape.hints()}, inputs[i]};
    description.Add(node.input(i));
    if (node.input(i) == output && !inputs[i]->resident() &&
        FamilyOf(node.op) == Family::kElementwise)
      in_place = i;
  }
  for (const Attribute& attribute : node.attributes) {
    recipe.attributes.Set(attribute.name, attribute.value);
    description.Add(attribute.name);
    description.Add(attribute.value.index());
    std::visit([&](const auto& value) { description.Add(value); }, attribute.value);
  }
  return std::make_shared<LazyConstant>(description.Id(), std::move(kernel), std::move(inputs),
                                        in_place, std::move(recipe));
}

const Recipe* RecipeOf(const Value& value) {
  const auto* lazy = dynamic_cast<const LazyConstant*>(value.constant.get());
  return lazy != nullptr ? &lazy->recipe() : nullptr;
}

ConstantPtr WithRecipe(const Value& value, Recipe recipe) {
  const auto copy = [size = value.constant->size()](const Buffers& buffers) {
    if (buffers.in(0) != buffers.out()) buffers.Copy(buffers.in(0), size, buffers.out());
  };
  const ValueType type = {value.type.element, value.type.shape.hints()};
  return std::make_shared<LazyConstant>(value.constant->id(), Kernel{{type}, copy},
                                        Constants{value.constant}, 0, std::move(recipe));
}

bool WouldBeCostly(const Kernel& kernel, const Constants& inputs) {
  const Effort effort = EffortOf(kernel, inputs);
  return effort.depth > 24 || effort.work > 64 * effort.size;
}

Constants Compute(const Kernel& kernel, const Constants& inputs) {
  std::vector<std::vector<std::byte>> results;
  std::vector<void*> pointers;
  pointers.reserve(kernel.outputs.size());
  for (const ValueType& type : kernel.outputs) {
    pointers.push_back(results.emplace_back(type.bytes()).data());
  }
  if (std::ranges::any_of(kernel.outputs, &ValueType::count)) Run(kernel, inputs, pointers.data());
  Constants outputs;
  for (std::vector<std::byte>& bytes : results) outputs.push_back(MakeConstant(std::move(bytes)));
  return outputs;
}

}  // namespace quern::ops
