#include "plugins/cpu_jit/steps/epilogue.h"

#include <utility>

namespace quern::cpu_jit {
namespace {

Epilogue::Stream StreamOf(Planner& planner, const Operand& operand, const Shape& view) {
  return {planner.Refer(operand), *operand.StridesAs(view)};
}

std::vector<Epilogue::Stream> OperandsOf(Planner& planner, const Group& group, const Shape& view) {
  std::vector<Epilogue::Stream> streams;
  streams.reserve(group.expression.operands.size());
  for (const Operand& operand : group.expression.operands) {
    streams.push_back(StreamOf(planner, operand, view));
  }
  return streams;
}

Epilogue::Stream LocalStream(const Shape& view, int64_t row_stride) {
  Shape strides(view.size());
  strides[view.size() - 2] = row_stride;
  return {{}, std::move(strides)};
}

}  // namespace

Shape AsMatrix(const Shape& shape) {
  return {Product(std::span(shape).first(shape.size() - 1)), shape.back()};
}

bool HasColumns(const Operand& operand, const Shape& view, bool may_broadcast) {
  const std::optional<Shape> strides = operand.StridesAs(view);
  return strides &&
         (view.back() <= 1 || strides->back() == 1 || (may_broadcast && strides->back() == 0));
}

int64_t OffsetOf(int64_t index, std::span<const int64_t> shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); index != 0 && axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

Epilogue::Epilogue(Planner& planner, const Group& group, const Shape& view,
                   std::optional<int64_t> local_stride)
    : Epilogue(group.expression, view,
               local_stride ? LocalStream(view, *local_stride)
                            : StreamOf(planner, group.destination, view),
               OperandsOf(planner, group, view)) {}

Epilogue::Epilogue(const Expression& expression, Shape view, Stream output,
                   std::vector<Stream> operands)
    : view_(std::move(view)), output_(std::move(output)), operands_(std::move(operands)) {
  const size_t rows = view_.size() - 2;
  spec_ = {{expression.terms, {}}, output_.strides[rows]};
  for (const Stream& operand : operands_) {
    spec_.operands.push_back({operand.strides[rows], operand.strides[rows + 1]});
  }
}

Sink Epilogue::At(const Frame& frame, int64_t matrix, int64_t row, int64_t column) const {
  const std::span matrices = std::span(view_).first(view_.size() - 2);
  const auto start = [&](const Stream& stream) {
    return frame.At<float>(stream.start) + OffsetOf(matrix, matrices, stream.strides);
  };
  Sink sink = {start(output_), {}};
  for (size_t i = 0; i < operands_.size(); ++i) sink.operands[i] = start(operands_[i]);
  return Moved(sink, row, column);
}

Sink Epilogue::Moved(Sink sink, int64_t rows, int64_t columns) const {
  sink.output += rows * spec_.output_stride + columns;
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    sink.operands[i] += rows * spec_.operands[i].row + columns * spec_.operands[i].column;
  }
  return sink;
}

void Epilogue::List(const Sink& sink, int64_t rows, int64_t columns, Lookahead& lookahead) const {
  lookahead.Add(sink.output, rows, spec_.output_stride, columns);
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    const auto [row, column] = spec_.operands[i];
    if (row != 0 && column != 0) lookahead.Add(sink.operands[i], rows, row, columns);
  }
}

}  // namespace quern::cpu_jit
