#include "runtime/compiler/passes/stored_matrix.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/ir/operator_table.h"
#include "quern/ops.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/lower/lazy_constant.h"
#include "runtime/compiler/passes/strided_map.h"

namespace quern::passes {
namespace {

using ops::Recipe;
using ops::RecipeOf;

bool IsNarrow(Type type) {
  return type == Type::kFloat16 || type == Type::kBfloat16 || type == Type::kInt8 ||
         type == Type::kUint8;
}

bool Moves(const Recipe& recipe) {
  return FamilyOf(recipe.op) == Family::kMovement || recipe.op == QUERN_OP_GATHER;
}

MatrixSize Swapped(MatrixSize size) { return {size[1], size[0]}; }

// Whether it makes a matrix of that size by transposing one.
bool Transposes(const Recipe* recipe, MatrixSize size) {
  if (recipe == nullptr || (recipe->op != kTransposeOp && recipe->op != QUERN_OP_VIEW))
    return false;
  const Attributes& attributes = recipe->attributes;
  const ValueType& source = recipe->inputs[0].type;
  const StridedMap map =
      recipe->op == kTransposeOp
          ? StridedMap::Transposition(source.shape, attributes.Ints("perm"))
          : StridedMap(recipe->shape, attributes.Ints("strides"), attributes.Int("offset"));
  return source.count() == size[0] * size[1] &&
         map == StridedMap::Transposition({size[1], size[0]}, {1, 0});
}

// The block along some axes that are taken as one, given the block along each. All axes after the
// first that has one must be covered whole, and only the very first may end in a short block.
std::optional<int64_t> JoinedBlock(std::span<const int64_t> shape,
                                   std::span<const int64_t> blocks) {
  int64_t block = 1;
  bool is_whole = true, ends_short = false;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!is_whole && (blocks[axis] != 1 || ends_short)) return std::nullopt;
    if (!is_whole) continue;
    block *= blocks[axis];
    is_whole = blocks[axis] == shape[axis];
    ends_short = shape[axis] % blocks[axis] != 0;
  }
  return block;
}

// A recipe's scales or zeros. It broadcasts them, but for an axis of blocks that it may have.
std::optional<StoredMatrix::Part> AsPart(const Value& parameter, const Recipe& recipe,
                                         MatrixSize size) {
  if (parameter.type.count() == 1) return StoredMatrix::Part{parameter, size};
  Shape shape = recipe.shape, blocks(shape.size(), 1);
  if (recipe.op == ops::kBlocksRecipe) {
    blocks[recipe.attributes.Int("axis")] = recipe.attributes.Int("block_size");
  }
  size_t split = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (parameter.type.shape[axis] == 1) blocks[axis] = shape[axis];
    if (Product(std::span(shape).first(axis + 1)) <= size[0]) split = axis + 1;
  }
  // One axis may run through both the rows and the columns, as in a list of all blocks.
  if (const int64_t before = Product(std::span(shape).first(split)); before != size[0]) {
    const int64_t outer = size[0] / before, inner = shape[split] / outer, block = blocks[split];
    if (size[0] % before != 0 || shape[split] % outer != 0) return std::nullopt;
    if (inner % block != 0 && block % inner != 0) return std::nullopt;
    shape[split] = inner;
    blocks[split] = std::min(block, inner);
    shape.insert(shape.begin() + split, outer);
    blocks.insert(blocks.begin() + split++, DivideUp(block, inner));
  }
  const auto down = JoinedBlock(std::span(shape).first(split), std::span(blocks).first(split));
  const auto across =
      JoinedBlock(std::span(shape).subspan(split), std::span(blocks).subspan(split));
  if (!down || !across) return std::nullopt;
  return StoredMatrix::Part{parameter, {*down, *across}};
}

// Of (floats - zeros) * scales, either of which may have no constant.
std::optional<StoredMatrix> FindAffine(const Recipe& recipe, const Value& floats,
                                       const Value& zeros, const Value& scales, MatrixSize size) {
  if (floats.type.count() != size[0] * size[1]) return std::nullopt;
  std::optional<StoredMatrix> matrix = FindStoredMatrix(floats, size);
  if (!matrix || matrix->scales) return std::nullopt;
  for (const auto& [given, part] :
       {std::pair(&zeros, &matrix->zeros), std::pair(&scales, &matrix->scales)}) {
    if (given->constant == nullptr) continue;
    const std::optional<StoredMatrix::Part> found = AsPart(*given, recipe, size);
    if (!found || *part) return std::nullopt;
    *part = *found;
  }
  return matrix;
}

}  // namespace

void StoredMatrix::Transpose() {
  for (Part* part : {&levels, &scales, &zeros}) {
    part->block = Swapped(part->block);
    part->by_columns = !part->by_columns;
  }
}

void StoredMatrix::UndoTranspositions(MatrixSize size) {
  while (Transposes(RecipeOf(levels.value), levels.by_columns ? Swapped(size) : size)) {
    Value source = RecipeOf(levels.value)->inputs[0];
    source.type.element = levels.value.type.element;  // 16-bit floats are moved as integers.
    levels.value = std::move(source);
    levels.by_columns = !levels.by_columns;
  }
}

int StoredMatrix::Bits() const {
  const Recipe* recipe = RecipeOf(levels.value);
  while (recipe != nullptr && Moves(*recipe)) recipe = RecipeOf(recipe->inputs[0]);
  const size_t bytes = ElementSize(levels.value.type.element);
  const bool has_few = recipe != nullptr && recipe->op == ops::kFewBitsRecipe && bytes == 1;
  return static_cast<int>(has_few ? recipe->attributes.Int("bits") : 8 * bytes);
}

std::optional<StoredMatrix> FindStoredMatrix(const Value& floats, MatrixSize size) {
  const Recipe* recipe = RecipeOf(floats);
  if (recipe == nullptr) return std::nullopt;
  if (const std::optional<Value> levels = Narrowed(floats)) return StoredMatrix{{*levels}};
  const std::vector<Value>& inputs = recipe->inputs;
  if (Transposes(recipe, size)) {
    std::optional<StoredMatrix> matrix = FindStoredMatrix(inputs[0], Swapped(size));
    if (matrix) matrix->Transpose();
    return matrix;
  }
  if (recipe->op == ops::kBlocksRecipe || recipe->op == ops::kScaledBytesRecipe) {
    return FindAffine(*recipe, inputs[0], inputs[2], inputs[1], size);
  }
  if (recipe->op == QUERN_OP_SUB) return FindAffine(*recipe, inputs[0], inputs[1], {}, size);
  if (recipe->op != QUERN_OP_MUL) return std::nullopt;
  const int larger = inputs[0].type.count() >= inputs[1].type.count() ? 0 : 1;
  return FindAffine(*recipe, inputs[larger], {}, inputs[1 - larger], size);
}

std::optional<Value> Narrowed(const Value& floats) {
  const Recipe* recipe = RecipeOf(floats);
  if (recipe == nullptr) return std::nullopt;
  std::vector<Value> inputs = recipe->inputs;
  if (recipe->op == QUERN_OP_CAST && IsNarrow(inputs[0].type.element)) {
    return Value{floats.name, {inputs[0].type.element, floats.type.shape}, inputs[0].constant};
  }
  const std::optional<Value> source = Moves(*recipe) ? Narrowed(inputs[0]) : std::nullopt;
  if (!source) return std::nullopt;
  inputs[0] = *source;
  const StatusOr<Value> moved =
      Fold(recipe->op, inputs, Attributes(recipe->attributes).Set("shape", recipe->shape));
  if (!moved.ok()) return std::nullopt;
  return Value{floats.name, {source->type.element, floats.type.shape}, moved->constant};
}

}  // namespace quern::passes
