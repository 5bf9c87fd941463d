#include <numeric>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

// A serialisation of nodes or constants: equal keys mean equal results.
class Key {
 public:
  template <typename T>
  void Add(const T& item) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&item), sizeof(item));
    } else {
      Add(item.size());
      bytes_.append(reinterpret_cast<const char*>(item.data()), item.size() * sizeof(item[0]));
    }
  }

  void Add(const Extents& numbers) {
    Add(numbers.size());
    for (const Extent number : numbers) {
      Add(number.hint());
      Add(reinterpret_cast<uintptr_t>(number.polynomial()));
    }
  }

  void Add(const ValueType& type) {
    Add(type.element);
    Add(type.shape);
  }

  // Kernels and composites have no other kinds.
  void Add(const Attribute& attribute) {
    Add(attribute.name);
    Add(attribute.varying);
    if (const auto* integer = std::get_if<int64_t>(&attribute.value)) Add(*integer);
    if (const auto* real = std::get_if<float>(&attribute.value)) Add(*real);
    if (const auto* text = std::get_if<std::string>(&attribute.value)) Add(*text);
    if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.value)) Add(*list);
    if (const auto* reals = std::get_if<std::vector<float>>(&attribute.value)) Add(*reals);
  }

  std::string Take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// A quantised layer's bytes times a scale. Each reader does that in passing; shared, it would be
// stored as floats.
bool ScalesBytes(const Editor& editor, const Node& node) {
  const Node* cast =
      node.op == QUERN_OP_MUL ? editor.Producer(node.inputs[0], QUERN_OP_CAST) : nullptr;
  return cast != nullptr && editor.IsConstant(node.inputs[1]) &&
         editor.Producer(LookThroughMovements(editor, cast->inputs[0]).source, QUERN_OP_QUANTIZE) !=
             nullptr;
}

}  // namespace

void ShareCommonWork(Editor& editor) {
  const Graph& graph = editor.graph();
  std::vector<ValueId> first_equal(graph.values.size());
  std::iota(first_equal.begin(), first_equal.end(), 0);
  std::unordered_map<std::string, ValueId> constants, results;
  const auto share = [&](auto& known, Key key, ValueId value) {
    key.Add(graph.type(value));
    first_equal[value] = known.try_emplace(key.Take(), value).first->second;
    editor.Replace(value, first_equal[value]);
  };

  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (!editor.IsConstant(value)) continue;
    Key key;
    key.Add(graph.constant(value)->id());
    share(constants, std::move(key), value);
  }
  for (const Node& node : graph.nodes) {
    if (FamilyOf(node.op) == Family::kOther && !IsPureKernel(node.op)) continue;
    if (ScalesBytes(editor, node)) continue;
    Key key;
    key.Add(node.op);
    key.Add(node.inputs.size());
    for (const ValueId input : node.inputs) key.Add(input == kNoValue ? input : first_equal[input]);
    for (const Attribute& attribute : node.attributes) key.Add(attribute);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      key.Add(index);
      share(results, key, node.outputs[index]);
    }
  }
}

}  // namespace quern::passes
