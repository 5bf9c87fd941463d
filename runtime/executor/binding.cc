#include "runtime/executor/binding.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace quern {
namespace {

// Past any address space, and small enough that sums of such sizes cannot overflow.
constexpr size_t kMostBytes = size_t{1} << 48;

template <typename... Pieces>
Status Invalid(const Pieces&... pieces) {
  return Error(QUERN_INVALID_ARGUMENT, pieces...);
}

bool IsDense(const TensorType& type, const int64_t* strides) {
  if (strides == nullptr || type.count() == 0) return true;
  int64_t dense = 1;
  for (int axis = type.rank() - 1; axis >= 0; dense *= type.shape[axis--]) {
    if (type.shape[axis] != 1 && strides[axis] != dense) return false;
  }
  return true;
}

Status SetLayout(const quern_tensor& tensor, TensorRef& operand) {
  TensorType& type = operand.type;
  type.element = static_cast<Type>(tensor.type);
  if (ElementSize(type.element) == 0)
    return Invalid("its type, ", tensor.type, ", is no quern_type");
  const int least_rank = type.element == Type::kBits ? 1 : 0;
  if (tensor.rank < least_rank || tensor.rank > QUERN_MAX_RANK) {
    return Invalid("its rank is ", tensor.rank, ", but must be ", least_rank, " to ",
                   QUERN_MAX_RANK);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) return Invalid("its shape is NULL");
  type.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  if (std::ranges::any_of(type.shape, [](int64_t extent) { return extent < 0; }) ||
      type.bytes() > kMostBytes) {
    return Invalid("no tensor has the shape ", ShapeText(type.shape));
  }

  operand.strides.clear();
  if (IsDense(type, tensor.strides)) return OkStatus();
  if (type.element == Type::kBits) return Invalid("it has strides, but packed bits must be dense");
  for (int axis = 0; axis < tensor.rank; ++axis) {
    operand.strides.push_back(type.shape[axis] != 1 ? tensor.strides[axis] : 0);
  }
  return operand.SpanBytes() <= kMostBytes ? OkStatus() : Invalid("its strides reach too far");
}

}  // namespace

Status Binding::Set(const CallersTensor& given) {
  const quern_tensor& tensor = given.tensor;
  QUERN_TRY(SetLayout(tensor, *this));
  if (tensor.data != nullptr && given.buffer != nullptr) {
    return Invalid("it has both data and a buffer");
  }
  buffer = given.buffer;
  side = buffer != nullptr ? SideOf(buffer->device()) : kHostSide;
  region = {buffer != nullptr ? buffer->memory() : tensor.data, 0};
  if (region.memory == nullptr || type.count() == 0) return OkStatus();

  const size_t element = ElementSize(type.element), lead = Origin() * element;
  if (buffer != nullptr && (tensor.offset < lead || tensor.offset - lead > buffer->size() ||
                            SpanBytes() > buffer->size() - (tensor.offset - lead))) {
    return Error(QUERN_OUT_OF_RANGE, "it spans ", SpanBytes(), " bytes around offset ",
                 tensor.offset, ", which do not lie within its buffer of ", buffer->size());
  }
  if (side == kDeviceSide) {
    region.offset = tensor.offset - lead;
  } else {
    region.memory = static_cast<std::byte*>(region.memory) + tensor.offset - lead;
  }
  const uintptr_t start =
      side == kHostSide ? reinterpret_cast<uintptr_t>(region.memory) : region.offset;
  if (start % element != 0) return Invalid("its elements are not aligned to ", element, " bytes");
  return OkStatus();
}

StatusOr<Value> CopyToConstant(const CallersTensor& given) {
  Binding binding;
  QUERN_TRY(binding.Set(given));
  if (!binding.has_elements() || binding.side != kHostSide) {
    return Invalid("it needs elements in host memory");
  }
  std::vector<std::byte> bytes(binding.type.bytes());
  Gather(binding, binding.host_address(), bytes.data());
  return Value{"", binding.type, MakeConstant(std::move(bytes))};
}

quern_tensor Describe(const TensorRef& operand) {
  return {.struct_size = sizeof(quern_tensor),
          .type = static_cast<int32_t>(operand.type.element),
          .rank = operand.type.rank(),
          .shape = operand.type.shape.data(),
          .data = operand.side == kHostSide ? operand.host_address() : nullptr,
          .buffer = nullptr,
          .offset = 0,
          .strides = nullptr};
}

}  // namespace quern
