#include "runtime/compiler/passes/diagonals.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "quern/ops.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

constexpr int kMaxDepth = 16;  // Exporters' masks take about six nodes.

Extents WithoutLeadingOnes(const Extents& shape) {
  return {std::ranges::find_if(shape, [](Extent extent) { return extent != 1; }), shape.end()};
}

// A list is one row, and a scalar one element.
Extent FromEnd(const Extents& shape, size_t place) {
  return place < shape.size() ? shape[shape.size() - 1 - place] : Extent(1);
}
Extent RowsOf(const Extents& shape) { return FromEnd(shape, 1); }
Extent ColumnsOf(const Extents& shape) { return FromEnd(shape, 0); }

// Each element's diagonal.
Ramp DiagonalNumbers(const Extents& shape) {
  Ramp numbers = {shape, Extents(shape.size(), 0), 0};
  if (ColumnsOf(shape) != 1) numbers.steps.end()[-1] = 1;
  if (RowsOf(shape) != 1) numbers.steps.end()[-2] = -1;
  return numbers;
}

// Joins equal neighbours, and drops the runs that lie outside of the matrix whatever its extents.
Diagonals Tidied(const Diagonals& given, const Extents& shape) {
  const auto always_at_most = [](Extent a, Extent b) { return !(b - a).varies() && a <= b; };
  Diagonals tidy = {given.element, {given.runs[0]}, {}};
  for (size_t i = 1; i < given.runs.size(); ++i) {
    const Extent start = given.starts[i - 1];
    if (always_at_most(ColumnsOf(shape), start)) break;
    if (always_at_most(start, 1 - RowsOf(shape))) {
      tidy = {given.element, {given.runs[i]}, {}};
    } else if (given.runs[i] != tidy.runs.back()) {
      tidy.runs.push_back(given.runs[i]);
      tidy.starts.push_back(start);
    }
  }
  return tidy;
}

// From one element of each run, back to back.
Diagonals FromList(Type element, std::string_view list, Extents starts) {
  Diagonals diagonals = {element, {}, std::move(starts)};
  for (size_t at = 0; at < list.size(); at += ElementSize(element)) {
    diagonals.runs.emplace_back(list.substr(at, ElementSize(element)));
  }
  return diagonals;
}

std::optional<Diagonals> OfConstant(const Value& constant) {
  // One that differs from head to head is a learnt bias, and not worth reading.
  const Extents& shape = constant.type.shape;
  if (FromEnd(shape, 2) != 1) return std::nullopt;
  const StatusOr<std::vector<char>> read = constant.constant->ReadAs<char>();
  if (!read.ok()) return std::nullopt;
  const std::string_view bytes(read->data(), read->size());

  // Each row is a window of the list of diagonals, one element further back than the row before.
  const int64_t rows = RowsOf(shape), columns = ColumnsOf(shape);
  const size_t element = ElementSize(constant.type.element), row_bytes = columns * element;
  std::string list;
  for (int64_t row = rows - 1; row > 0; --row) list += bytes.substr(row * row_bytes, element);
  list += bytes.substr(0, row_bytes);
  for (size_t row = 0; row * row_bytes < bytes.size(); ++row) {
    const size_t window = (rows - 1 - row % rows) * element;
    if (list.compare(window, row_bytes, bytes, row * row_bytes, row_bytes) != 0) {
      return std::nullopt;
    }
  }
  Extents starts;
  for (int64_t diagonal = 2 - rows; diagonal < columns; ++diagonal) starts.push_back(diagonal);
  return Tidied(FromList(constant.type.element, list, std::move(starts)), shape);
}

// The element of each run that `starts` make, which include its own.
Value ListOf(const Diagonals& diagonals, const Extents& starts) {
  std::string list = diagonals.runs[0];
  for (size_t run = 0; const Extent start : starts) {
    if (run < diagonals.starts.size() && diagonals.starts[run] == start) ++run;
    list += diagonals.runs[run];
  }
  return {"", {diagonals.element, {starts.size() + 1}}, MakeConstant(list.data(), list.size())};
}

// Both ascend. Equal hints are kept apart unless they are always equal, which gives an empty run.
Extents Merged(const Extents& a, const Extents& b) {
  Extents merged;
  auto x = a.begin(), y = b.begin();
  while (x != a.end() && y != b.end()) {
    if (*x == *y) ++y;
    merged.push_back(y == b.end() || *x <= *y ? *x++ : *y++);
  }
  merged.insert(merged.end(), x, a.end());
  merged.insert(merged.end(), y, b.end());
  return merged;
}

}  // namespace

ValueId WithoutBroadcast(const Editor& editor, ValueId value) {
  const View view = WithoutRepeats(LookThroughMovements(editor, value));
  const bool keeps_axes =
      WithoutLeadingOnes(editor.shape(view.source)) == WithoutLeadingOnes(view.shape);
  return keeps_axes && IsWhole(editor, view) ? view.source : value;
}

std::optional<Diagonals> DiagonalFinder::Find(ValueId value, const Extents& shape, int depth) {
  if (depth == kMaxDepth || editor_.type(value).element == Type::kBits) return std::nullopt;
  View view = LookThroughMovements(editor_, value);
  std::optional<Diagonals> found = OfSource(view.source, depth);
  if (!found || found->starts.empty()) return found;

  // The movements must take diagonals to diagonals, as a slice does.
  view.shape.insert(view.shape.begin(), shape.size() - view.shape.size(), 1);
  std::optional<Ramp> moved =
      DiagonalNumbers(editor_.shape(view.source)).Moved(view.map, view.shape);
  if (!moved || moved->steps != DiagonalNumbers(shape).steps) return std::nullopt;
  for (Extent& start : found->starts) start -= moved->first;
  return Tidied(*found, shape);
}

const std::optional<Diagonals>& DiagonalFinder::OfSource(ValueId source, int depth) {
  const Value& value = editor_.value(source);
  if (value.constant != nullptr) {
    const auto [entry, is_new] = constants_.try_emplace(
        {value.constant->id(), value.type.element, value.type.shape.hints()});
    if (is_new) entry->second = OfConstant(value);
    return entry->second;
  }
  const auto [entry, is_new] = computed_.try_emplace(source);
  const Node* node = editor_.Producer(source);
  if (is_new && node != nullptr && FamilyOf(node->op) == Family::kElementwise) {
    std::optional<Diagonals> found = OfComparison(*node);
    if (!found) found = OfElementwise(*node, depth);
    if (found) entry->second = Tidied(*found, value.type.shape);
  }
  return entry->second;
}

// Of two ramps whose difference goes by diagonals: the positions of keys and of queries.
std::optional<Diagonals> DiagonalFinder::OfComparison(const Node& node) {
  const bool if_below = node.op == QUERN_OP_LESS || node.op == QUERN_OP_LESS_OR_EQUAL;
  const bool if_equal = node.op == QUERN_OP_EQUAL || node.op == QUERN_OP_LESS_OR_EQUAL;
  const std::optional<Ramp> a = if_below || if_equal ? ramps_.Find(node.inputs[0]) : std::nullopt;
  const std::optional<Ramp> b = a ? ramps_.Find(node.inputs[1]) : std::nullopt;
  if (!b) return std::nullopt;
  for (const bool rises : {true, false}) {
    const Ramp difference = rises ? a->Plus(*b, -1) : b->Plus(*a, -1);
    if (difference.steps != DiagonalNumbers(difference.shape).steps) continue;
    const std::string outcomes = {if_below && rises, if_equal, if_below && !rises};
    return FromList(Type::kBool, outcomes, {-difference.first, 1 - difference.first});
  }
  return std::nullopt;
}

std::optional<Diagonals> DiagonalFinder::OfElementwise(const Node& node, int depth) {
  const ValueType& type = editor_.type(node.outputs[0]);
  std::vector<Diagonals> inputs;
  for (const ValueId input : node.inputs) {
    std::optional<Diagonals> found = Find(input, type.shape, depth + 1);
    if (!found) return std::nullopt;
    inputs.push_back(*std::move(found));
  }
  Extents starts;
  for (const Diagonals& input : inputs) starts = Merged(starts, input.starts);
  std::vector<Value> lists;
  lists.reserve(inputs.size());
  for (const Diagonals& input : inputs) lists.push_back(ListOf(input, starts));

  Attributes attributes = node.attributes;
  const StatusOr<Value> folded =
      Fold(node.op, lists, attributes.Set("to", static_cast<int64_t>(type.element)));
  if (!folded.ok()) return std::nullopt;
  const StatusOr<std::vector<char>> list = folded->constant->ReadAs<char>();
  if (!list.ok()) return std::nullopt;
  return FromList(type.element, {list->data(), list->size()}, std::move(starts));
}

}  // namespace quern::passes
