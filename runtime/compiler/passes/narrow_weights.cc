// Lowering gives every product weights of float32, as lazy constants, so that the passes before
// this one need know of no others. This one puts the composites with narrow weights in their place,
// and the floats are then never computed.

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/stored_matrix.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

using Part = StoredMatrix::Part;

// With fewer numbers to each scale, little memory would be saved.
constexpr int64_t kSmallestBlock = 16;

// Levels that the importer has put in bytes, packed again, with `offset` added.
class PackedRows : public Constant {
 public:
  struct Layout {
    int64_t row_bytes() const { return DivideUp(depth * bits, 8); }

    uint64_t source_id;
    int64_t rows, depth, by_columns, bits, offset;
  };

  PackedRows(ConstantPtr source, const Layout& layout)
      : Constant(HashedConstantId(std::as_bytes(std::span(&layout, 1))),
                 layout.rows * layout.row_bytes()),
        source_(std::move(source)),
        layout_(layout) {}

  Status Read(void* destination) const override {
    constexpr int64_t kRowsAtOnce = 64;  // They use whole cache lines of a source by columns.
    const auto [id, rows, depth, by_columns, bits, offset] = layout_;
    const int64_t down = by_columns != 0 ? 1 : depth, across = by_columns != 0 ? rows : 1;
    const int64_t row_bytes = layout_.row_bytes();
    QUERN_ASSIGN(const std::vector<uint8_t> from, source_->ReadAs<uint8_t>());
    auto* to = static_cast<uint8_t*>(destination);
    std::fill_n(to, size(), 0);
    for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t row = first; row < std::min(first + kRowsAtOnce, rows); ++row) {
          const int64_t level = (from[row * down + k * across] + offset) & ((1 << bits) - 1);
          to[row * row_bytes + k * bits / 8] |= level << (k * bits % 8);
        }
      }
    }
    return OkStatus();
  }

 private:
  ConstantPtr source_;
  Layout layout_;
};

// The inputs and attributes of a composite, for a matrix of N rows of K numbers.
class Operands {
 public:
  Operands(Editor& editor, const StoredMatrix& matrix, MatrixSize size)
      : editor_(editor), matrix_(matrix), size_(size), block_(size[1]) {
    for (const Part& part : {matrix.scales, matrix.zeros}) {
      if (part) block_ = std::min(block_, part.block[1]);
    }
  }

  // Whether the composites can say what the scales and zeros do.
  bool Fit() const {
    const auto fits = [&](const Part& part) {
      return !part || ((part.block[0] == 1 || part.block[0] >= size_[0]) &&
                       (part.block[1] == block_ || part.block[1] >= size_[1]));
    };
    return fits(matrix_.scales) && fits(matrix_.zeros) &&
           (has_one_block() || block_ >= kSmallestBlock);
  }
  bool has_one_block() const { return block_ == size_[1]; }

  // With the levels as they are, in that shape, or packed if they have fewer `bits` than a byte.
  ValueId Add(std::string_view op, ValueId x, const Extents& shape, int bits, Attributes attributes,
              const ValueType& result) const {
    Value levels = matrix_.levels.value;
    levels.type.shape = shape;
    const int offset = bits < 8 && levels.type.element == Type::kInt8 ? 1 << (bits - 1) : 0;
    if (bits < 8) {
      const PackedRows::Layout layout = {levels.constant->id(),
                                         size_[0],
                                         size_[1],
                                         matrix_.levels.by_columns ? 1 : 0,
                                         bits,
                                         offset};
      levels.type = {Type::kUint8, {layout.rows, layout.row_bytes()}};
      levels.constant = std::make_shared<PackedRows>(levels.constant, layout);
    }
    const std::optional<int64_t> zero = CommonZero(offset);
    attributes.Set("zero", zero.value_or(offset));
    if (op != QUERN_OP_NARROW_CONV) attributes.Set("bits", bits).Set("block_size", block_);
    const std::vector inputs = {x, editor_.AddConstant(levels), ByBlock(matrix_.scales, true),
                                zero ? kNoValue : ByBlock(matrix_.zeros, false)};
    return editor_.AddComposite(op, inputs, attributes, result);
  }

 private:
  // Plus the offset, if all are the same and can be an attribute.
  std::optional<int64_t> CommonZero(int offset) const {
    if (!matrix_.zeros) return offset;
    const auto zeros = editor_.Floats(editor_.AddConstant(matrix_.zeros.value));
    if (!zeros || std::ranges::count(*zeros, zeros->front()) != std::ssize(*zeros))
      return std::nullopt;
    const float zero = zeros->front();
    if (zero != std::round(zero) || std::abs(zero) > 255 - offset) return std::nullopt;
    return static_cast<int64_t>(zero) + offset;
  }

  // [N, B]. Scales keep a narrow type of floats, and zeros one of integers.
  ValueId ByBlock(const Part& part, bool is_scale) const {
    if (!part) return kNoValue;
    const std::optional<Value> narrow = Narrowed(part.value);
    const bool keeps = narrow && IsFloat(narrow->type.element) == is_scale;
    const int64_t rows = DivideUp(size_[0], part.block[0]),
                  columns = DivideUp(size_[1], part.block[1]);
    const int64_t down = part.by_columns ? 1 : columns, across = part.by_columns ? rows : 1;
    const Extents shape = {size_[0], DivideUp(size_[1], block_)};
    const Extents strides = {rows > 1 ? down : 0, columns > 1 ? across : 0};
    return Materialise(
        editor_, {editor_.AddConstant(keeps ? *narrow : part.value), {shape, strides}, shape});
  }

  Editor& editor_;
  const StoredMatrix& matrix_;
  MatrixSize size_;
  int64_t block_;
};

ValueId NarrowMatMul(Editor& editor, const Node& node) {
  const Value& weights = editor.value(node.inputs[1]);
  const int64_t rows = weights.type.shape.back(), depth = weights.type.count() / rows;
  std::optional<StoredMatrix> matrix = FindStoredMatrix(weights, {depth, rows});
  if (!matrix) return kNoValue;
  matrix->Transpose();
  matrix->UndoTranspositions({rows, depth});
  const Operands operands(editor, *matrix, {rows, depth});
  if (!operands.Fit()) return kNoValue;
  const bool transposed = matrix->levels.by_columns && matrix->Bits() >= 8;
  return operands.Add(QUERN_OP_NARROW_MAT_MUL, node.inputs[0],
                      transposed ? Extents{depth, rows} : Extents{rows, depth}, matrix->Bits(),
                      {{"transposed", int64_t{transposed}}, {"may_quantize", 0}},
                      editor.type(node.outputs[0]));
}

MatrixSize ByFirstAxis(const ValueType& type) {
  return {type.shape[0], Product(type.shape.Part(1))};
}

ValueId NarrowConv(Editor& editor, const Node& node) {
  const Value& weights = editor.value(node.inputs[1]);
  const MatrixSize size = ByFirstAxis(weights.type);
  const std::optional<StoredMatrix> matrix = FindStoredMatrix(weights, size);
  if (!matrix || matrix->levels.by_columns) return kNoValue;
  const Operands operands(editor, *matrix, size);
  if (!operands.Fit() || !operands.has_one_block()) return kNoValue;
  // Whole numbers that must be summed exactly are left to the one operator that promises that.
  if (node.attributes.Has("exact")) return kNoValue;
  return operands.Add(QUERN_OP_NARROW_CONV, node.inputs[0], weights.type.shape,
                      std::max(matrix->Bits(), 8), node.attributes, editor.type(node.outputs[0]));
}

ValueId NarrowGather(Editor& editor, const Node& node) {
  const Value& table = editor.value(node.inputs[0]);
  const MatrixSize size = ByFirstAxis(table.type);
  const std::optional<StoredMatrix> matrix = FindStoredMatrix(table, size);
  if (!matrix || matrix->levels.by_columns) return kNoValue;
  const Operands operands(editor, *matrix, size);
  ValueType rows = {Type::kFloat32, editor.shape(node.inputs[1])};
  rows.shape.push_back(size[1]);
  if (!operands.Fit() || rows.rank() > QUERN_MAX_RANK) return kNoValue;
  const int bits = size[1] * matrix->Bits() % 8 == 0 ? matrix->Bits() : 8;
  const ValueId result =
      operands.Add(QUERN_OP_NARROW_GATHER, node.inputs[1], {size[0], size[1]}, bits, {}, rows);
  return result != kNoValue ? editor.Reshape(result, editor.shape(node.outputs[0])) : kNoValue;
}

bool GathersConstantRows(const Editor& editor, const Node& node) {
  if (node.op != QUERN_OP_GATHER || node.attributes.Int("axis") != 0) return false;
  const auto& [name, type, constant] = editor.value(node.inputs[0]);
  return constant != nullptr && type.element == Type::kFloat32 && type.count() > 0;
}

}  // namespace

void KeepWeightsNarrow(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    const bool gathers = GathersConstantRows(editor, node);
    if (!gathers && !HasConstantWeights(editor, node)) continue;
    editor.StandIn(node);
    const auto raise = gathers                    ? NarrowGather
                       : node.op == QUERN_OP_CONV ? NarrowConv
                                                  : NarrowMatMul;
    const ValueId result = raise(editor, node);
    if (result != kNoValue) editor.Replace(node.outputs[0], result);
  }
}

}  // namespace quern::passes
