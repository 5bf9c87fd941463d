// Tensors in device memory, and what becomes of a kernel's results on their way there.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_TENSOR_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TENSOR_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/ir/constant.h"
#include "base/ir/tensor.h"
#include "plugins/common/expression.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

// Whether it is one of the two floats of 16 bits.
inline bool IsHalf(Type type) { return type == Type::kFloat16 || type == Type::kBfloat16; }

// A strided view of storage. Packed bits count as elements, so their rows lie multiples of 8 apart.
struct Tensor {
  static Tensor Dense(StorageRef storage, Type type, Extents shape);
  static Tensor Temporary(Type type, Extents shape);
  static Tensor OfConstant(const ConstantPtr& constant, Type type, Extents shape);

  // Kernels see it as a matrix, whose columns are the last axis.
  Extent columns() const { return shape.empty() ? Extent(1) : shape.back(); }
  Extent rows() const;
  Extent column_stride() const { return columns() == 1 ? Extent(1) : strides.back(); }

  // Whether each row is whole runs of `width` adjacent elements, each run aligned to its size,
  // whatever the extents that vary are.
  bool IsAligned(int64_t width) const;

  // Nothing if its elements do not lie evenly in that shape.
  std::optional<Tensor> Reshaped(const Extents& other) const;
  Tensor Broadcast(const Extents& other) const;  // Of the same rank.
  Tensor Swapped(int axis, int other) const;     // Negative axes count from the end.
  Tensor Slice(int axis, Extent begin, Extent extent) const;
  Tensor BitsAsBytes() const;
  Tensor AsIntegers() const;  // If it holds float32, their bits as int32.
  Tensor Flat() const { return *Reshaped({Product(shape)}); }  // Of a dense one.

  StorageRef storage = nullptr;
  Type type = Type::kFloat32;  // As stored.
  Extents shape = {};
  Extents strides = {};
  Extent offset = 0;
  bool narrowed = false;           // Halves that stand for float32, and saturate.
  bool packed = false;             // A constant that the host lays out for the kernel.
  ConstantPtr constant = nullptr;  // What the storage holds, for those who pack it otherwise.
};

// output = expression(a kernel's result, operands), all of one shape.
struct Epilogue {
  static Epilogue Plain(Tensor output);

  // The same, with `result` read in place of a kernel's result.
  Epilogue AppliedTo(const Tensor& result) const;
  std::optional<Epilogue> Reshaped(const Extents& shape) const;

  // Both return the place of the term that they append.
  int Add(Term term);
  int AddOperand(const Tensor& operand);

  std::vector<Term> terms;
  std::vector<Tensor> operands;
  Tensor output;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TENSOR_H_
