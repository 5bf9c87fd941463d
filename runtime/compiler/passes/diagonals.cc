#include "runtime/compiler/passes/diagonals.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quern/ops.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

constexpr int kMaxDepth = 16;  // Exporters' masks take about six nodes.

std::span<const int64_t> WithoutLeadingOnes(const Shape& shape) {
  return {std::ranges::find_if(shape, [](int64_t extent) { return extent != 1; }), shape.end()};
}

Value ListOf(const std::vector<int64_t>& numbers) {
  const TensorType type = {Type::kInt64, {std::ssize(numbers)}};
  return {"", type, MakeConstant(numbers.data(), type.bytes())};
}

// The first of a constant's integers, if it has that shape and they count up by 1.
std::optional<int64_t> StartOfRange(const Value& value, const Shape& shape) {
  if (value.constant == nullptr || value.type.element != Type::kInt64 ||
      !std::ranges::equal(WithoutLeadingOnes(value.type.shape), shape)) {
    return std::nullopt;
  }
  const StatusOr<std::vector<int64_t>> numbers = value.constant->ReadAs<int64_t>();
  constexpr int64_t kLargestStart = int64_t{1} << 60;  // So that counting on cannot overflow.
  if (!numbers.ok() || numbers->front() > kLargestStart) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(*numbers); ++i) {
    if ((*numbers)[i] != numbers->front() + i) return std::nullopt;
  }
  return numbers->front();
}

}  // namespace

ValueId WithoutBroadcast(const Editor& editor, ValueId value) {
  const View view = WithoutRepeats(LookThroughMovements(editor, value));
  const bool keeps_axes = std::ranges::equal(WithoutLeadingOnes(editor.shape(view.source)),
                                             WithoutLeadingOnes(view.shape));
  return keeps_axes && IsWhole(editor, view) ? view.source : value;
}

std::optional<Value> DiagonalFinder::Find(ValueId value, Size size, int depth) {
  value = WithoutBroadcast(editor_, value);
  const auto& [name, type, constant] = editor_.value(value);
  if (constant != nullptr && type.count() == 1) return Value{name, {type.element, {1}}, constant};
  if (depth == kMaxDepth || type.rank() < 2 || type.shape.back() != size.columns ||
      type.shape[type.rank() - 2] != size.rows) {
    return std::nullopt;
  }

  const auto [entry, is_new] = found_.try_emplace(
      {constant ? constant->id() : 0, constant ? static_cast<ValueId>(type.element) : value,
       size.rows, size.columns});
  if (!is_new) return entry->second;
  if (constant != nullptr) return entry->second = OfConstant(editor_.value(value), size);
  const Node* node = editor_.Producer(value);
  if (node == nullptr || FamilyOf(node->op) != Family::kElementwise) return std::nullopt;
  return entry->second = OfElementwise(*node, size, depth);
}

std::optional<Value> DiagonalFinder::OfConstant(const Value& constant, Size size) const {
  // One that differs from head to head is a learnt bias, and not worth reading.
  const Shape& shape = constant.type.shape;
  if (shape.size() > 2 && shape[shape.size() - 3] != 1) return std::nullopt;
  const StatusOr<std::vector<std::byte>> bytes = constant.constant->ReadAs<std::byte>();
  if (!bytes.ok()) return std::nullopt;

  // Each row is a window of the list, one element further back than the row before.
  const size_t element = ElementSize(constant.type.element), row_bytes = size.columns * element;
  std::vector<std::byte> list((size.rows + size.columns - 1) * element);
  const auto window = [&](int64_t row) { return &list[(size.rows - 1 - row) * element]; };
  std::memcpy(window(0), bytes->data(), row_bytes);
  for (int64_t row = 1; row < size.rows; ++row) {
    std::memcpy(window(row), &(*bytes)[row * row_bytes], element);
  }
  for (size_t row = 0; row * row_bytes < bytes->size(); ++row) {
    if (std::memcmp(&(*bytes)[row * row_bytes], window(row % size.rows), row_bytes) != 0) {
      return std::nullopt;
    }
  }
  return Value{constant.name,
               {constant.type.element, {size.rows + size.columns - 1}},
               MakeConstant(std::move(list))};
}

std::optional<Value> DiagonalFinder::OfElementwise(const Node& node, Size size, int depth) {
  std::optional<std::vector<Value>> inputs = AsPositions(node, size);
  if (!inputs) {
    inputs.emplace();
    for (const ValueId input : node.inputs) {
      std::optional<Value> diagonals = Find(input, size, depth + 1);
      if (!diagonals) return std::nullopt;
      inputs->push_back(*std::move(diagonals));
    }
  }
  Attributes attributes = node.attributes;
  if (node.op == QUERN_OP_CAST) {
    attributes.Set("to", static_cast<int64_t>(editor_.type(node.outputs[0]).element));
  }
  StatusOr<Value> folded = Fold(node.op, *inputs, attributes);
  return folded.ok() ? std::optional(*std::move(folded)) : std::nullopt;
}

// Where a node subtracts or compares the rows' and the columns' positions, its inputs along one
// long row: the last, continued until it has met every diagonal.
std::optional<std::vector<Value>> DiagonalFinder::AsPositions(const Node& node, Size size) const {
  if (node.op != QUERN_OP_SUB && node.op != QUERN_OP_LESS && node.op != QUERN_OP_LESS_OR_EQUAL &&
      node.op != QUERN_OP_EQUAL) {
    return std::nullopt;
  }
  const auto input = [&](size_t index) -> const Value& {
    return editor_.value(WithoutBroadcast(editor_, node.inputs[index]));
  };
  for (const size_t side : {0, 1}) {
    const std::optional<int64_t> first_row = StartOfRange(input(side), {size.rows, 1});
    const std::optional<int64_t> first_column = StartOfRange(input(1 - side), {size.columns});
    if (!first_row || !first_column) continue;
    std::vector<int64_t> columns(size.rows + size.columns - 1);
    std::iota(columns.begin(), columns.end(), *first_column);
    std::vector<Value> inputs(2, ListOf(columns));
    inputs[side] = ListOf({*first_row + size.rows - 1});
    return inputs;
  }
  return std::nullopt;
}

}  // namespace quern::passes
