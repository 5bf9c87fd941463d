#include "plugins/cpu_jit/steps/epilogue.h"

#include <utility>

#include "plugins/cpu_jit/steps/byte_table.h"

namespace quern::cpu_jit {
namespace {

Epilogue::Tensor TensorOf(Planner& planner, const Operand& operand, const Extents& view) {
  return {planner.Refer(operand), *operand.StridesAs(view),
          planner.graph.type(operand.value).element};
}

std::vector<Epilogue::Tensor> OperandsOf(Planner& planner, const Group& group,
                                         const Extents& view) {
  std::vector<Epilogue::Tensor> tensors;
  tensors.reserve(group.expression.operands.size());
  for (const Operand& operand : group.expression.operands) {
    tensors.push_back(TensorOf(planner, operand, view));
  }
  return tensors;
}

Epilogue::Tensor LocalTensor(const Extents& view, const Epilogue::Local& local) {
  Extents strides(view.size());
  strides[view.size() - 2] = local.row_stride;
  return {{}, std::move(strides), local.type};
}

}  // namespace

Extents AsMatrix(const Extents& shape) {
  return {Product(shape.Part(0, shape.size() - 1)), shape.back()};
}

bool HasColumns(const Operand& operand, const Extents& view, bool may_broadcast) {
  const std::optional<Extents> strides = operand.StridesAs(view);
  return strides && (view.back() == 0 || view.back() == 1 || strides->back() == 1 ||
                     (may_broadcast && strides->back() == 0));
}

Extents BroadcastStrides(const Operand& operand) {
  Extents strides = operand.strides;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (operand.shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

int64_t OffsetOf(int64_t index, std::span<const int64_t> shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); index != 0 && axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

Epilogue::Epilogue(Planner& planner, const Group& group, const Extents& view,
                   std::optional<Local> local)
    : Epilogue(group.expression, view,
               local ? LocalTensor(view, *local) : TensorOf(planner, group.destination, view),
               OperandsOf(planner, group, view), planner.requirements.keeps_denormals) {
  spec_.table = Tabulate(planner, group.expression);
  if (!local) WidenRangeOf(planner);
}

Epilogue::Epilogue(const Expression& expression, Extents view, Tensor output,
                   std::vector<Tensor> operands, bool keeps_denormals)
    : view_(std::move(view)), output_(std::move(output)), operands_(std::move(operands)) {
  const size_t rows = view_.size() - 2;
  spec_ = {{expression.terms, {}},
           BakedOrGiven(output_.strides.extents[rows]),
           {},
           keeps_denormals,
           output_.type};
  for (const Tensor& operand : operands_) {
    const Extents& strides = operand.strides.extents;
    spec_.operands.push_back({BakedOrGiven(strides[rows]), strides[rows + 1], operand.type});
  }
  for (int i = 0; i < spec_.tensors(); ++i) {
    column_bytes_[i] = spec_.LayoutOf(i).column * spec_.LayoutOf(i).size();
  }
}

void Epilogue::WidenRangeOf(const Planner& planner) {
  range_ = planner.range;
  spec_.widens_range = range_.has_value();
}

void Epilogue::Resize(Sizing& sizing) {
  const size_t rows = view_.size() - 2;
  sizing.Resize(view_, output_.strides);
  row_bytes_[0] = column_bytes_[0] * output_.strides[rows];
  for (size_t i = 0; i < operands_.size(); ++i) {
    sizing.Resize(operands_[i].strides);
    row_bytes_[1 + i] = spec_.operands[i].size() * operands_[i].strides[rows];
  }
}

EpiloguePointers Epilogue::At(const RunContext& context, int64_t matrix, int64_t row,
                              int64_t column) const {
  const std::span matrices = std::span(view_).first(view_.size() - 2);
  const auto start = [&](const Tensor& tensor) {
    std::byte* first = context.At(tensor.start);
    if (matrix == 0) return first;
    const auto size = static_cast<int64_t>(ElementSize(tensor.type));
    return first + OffsetOf(matrix, matrices, tensor.strides) * size;
  };
  EpiloguePointers pointers = {
      start(output_), {}, &row_bytes_, range_ ? context.At<Range>(*range_) : nullptr};
  for (size_t i = 0; i < operands_.size(); ++i) pointers.operands[i] = start(operands_[i]);
  return Offset(pointers, row, column);
}

void Epilogue::AddPrefetches(const EpiloguePointers& pointers, int64_t rows, int64_t columns,
                             Prefetcher& prefetcher) const {
  prefetcher.Add(static_cast<float*>(pointers.output), rows, row_bytes_[0] / 4, columns);
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    const int64_t row = row_bytes_[1 + i] / 4;
    if (row != 0 && spec_.operands[i].column != 0)
      prefetcher.Add(static_cast<const float*>(pointers.operands[i]), rows, row, columns);
  }
}

}  // namespace quern::cpu_jit
