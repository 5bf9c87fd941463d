#include "plugins/opencl/steps/tensor.h"

#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace quern::opencl {

Tensor Tensor::Dense(StorageRef storage, Type type, Extents shape) {
  Extents padded = shape;
  if (type == Type::kBits && !shape.empty()) padded.back() = RoundUp(shape.back(), 8);
  return {std::move(storage), type, std::move(shape), DenseStrides(padded)};
}

Tensor Tensor::Temporary(Type type, Extents shape) {
  const Extent bytes = ValueType{type, shape}.bytes();
  Tensor tensor = Dense(TemporaryStorage(bytes), type, std::move(shape));
  tensor.narrowed = IsHalf(type);
  return tensor;
}

Tensor Tensor::OfConstant(const ConstantPtr& constant, Type type, Extents shape) {
  const auto fill = [constant](std::span<std::byte> to) { return constant->Read(to.data()); };
  Tensor tensor = Dense(ConstantStorage(absl::StrCat(constant->id()), constant->size(), fill), type,
                        std::move(shape));
  tensor.constant = constant;
  return tensor;
}

Extent Tensor::rows() const { return Product(shape.Part(0, shape.size() - 1)); }

bool Tensor::IsAligned(int64_t width) const {
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    if (shape[axis] != 1 && !Divides(width, strides[axis])) return false;
  }
  return column_stride() == 1 && Divides(width, columns()) && Divides(width, offset);
}

std::optional<Tensor> Tensor::Reshaped(const Extents& other) const {
  std::optional<Extents> new_strides = Operand{kNoValue, shape, strides}.StridesAs(other);
  if (!new_strides) return std::nullopt;
  Tensor reshaped = *this;
  reshaped.shape = other;
  reshaped.strides = *std::move(new_strides);
  return reshaped;
}

Tensor Tensor::Broadcast(const Extents& other) const {
  Tensor broadcast = *this;
  broadcast.shape = other;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) broadcast.strides[axis] = 0;
  }
  return broadcast;
}

Tensor Tensor::Swapped(int axis, int other) const {
  const int rank = static_cast<int>(shape.size());
  Tensor swapped = *this;
  std::swap(swapped.shape[(axis + rank) % rank], swapped.shape[(other + rank) % rank]);
  std::swap(swapped.strides[(axis + rank) % rank], swapped.strides[(other + rank) % rank]);
  return swapped;
}

Tensor Tensor::Slice(int axis, Extent begin, Extent extent) const {
  Tensor slice = *this;
  slice.shape[axis] = extent;
  slice.offset += begin * strides[axis];
  return slice;
}

Tensor Tensor::BitsAsBytes() const {
  Extents bytes = shape;
  if (!bytes.empty()) bytes.back() = DivideUp(bytes.back(), 8);
  return Dense(storage, Type::kUint8, bytes);
}

Tensor Tensor::AsIntegers() const {
  Tensor integers = *this;
  if (type == Type::kFloat32) integers.type = Type::kInt32;
  return integers;
}

Epilogue Epilogue::Plain(Tensor output) { return {{{Function::kResult}}, {}, std::move(output)}; }

Epilogue Epilogue::AppliedTo(const Tensor& result) const {
  Epilogue applied = *this;
  for (Term& term : applied.terms) {
    if (term.function != Function::kResult) continue;
    term = {.function = Function::kOperand, .operand = static_cast<int>(operands.size())};
  }
  applied.operands.push_back(result);
  return applied;
}

std::optional<Epilogue> Epilogue::Reshaped(const Extents& shape) const {
  Epilogue reshaped = *this;
  reshaped.operands.push_back(output);
  for (Tensor& tensor : reshaped.operands) {
    std::optional<Tensor> in_shape = tensor.Reshaped(shape);
    if (!in_shape) return std::nullopt;
    tensor = *std::move(in_shape);
  }
  reshaped.output = reshaped.operands.back();
  reshaped.operands.pop_back();
  return reshaped;
}

int Epilogue::Add(Term term) {
  terms.push_back(term);
  return static_cast<int>(terms.size()) - 1;
}

int Epilogue::AddOperand(const Tensor& operand) {
  operands.push_back(operand);
  return Add({.function = Function::kOperand, .operand = static_cast<int>(operands.size()) - 1});
}

}  // namespace quern::opencl
