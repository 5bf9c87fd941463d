// Element types, shapes, and the arithmetic on them.

#ifndef QUERN_BASE_IR_TENSOR_H_
#define QUERN_BASE_IR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "quern/quern.h"

namespace quern {

enum class Type : int32_t {
  kUnknown = QUERN_TYPE_UNKNOWN,
  kFloat32 = QUERN_FLOAT32,
  kUint8 = QUERN_UINT8,
  kInt8 = QUERN_INT8,
  kUint16 = QUERN_UINT16,
  kInt16 = QUERN_INT16,
  kInt32 = QUERN_INT32,
  kInt64 = QUERN_INT64,
  kBool = QUERN_BOOL,
  kFloat16 = QUERN_FLOAT16,
  kFloat64 = QUERN_FLOAT64,
  kUint32 = QUERN_UINT32,
  kUint64 = QUERN_UINT64,
  kBfloat16 = QUERN_BFLOAT16,
  kBits = QUERN_BITS,
};

const char* TypeName(Type type);
bool IsFloat(Type type);

// In bytes: 1 for packed bits, and 0 for a number that is no type.
size_t ElementSize(Type type);

using Shape = std::vector<int64_t>;

constexpr int64_t DivideUp(int64_t n, int64_t unit) { return (n + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t n, int64_t unit) { return DivideUp(n, unit) * unit; }

// Saturates, so that one comparison with a limit also catches overflow.
int64_t Product(std::span<const int64_t> extents);

// Row-major strides, in elements.
Shape DenseStrides(std::span<const int64_t> shape);

// "1x3x224x224", or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// A shape seen as three axes, the middle one being those from `begin` up to `end`.
struct AxisSplit {
  int64_t outer, extent, inner;
};
AxisSplit SplitAt(std::span<const int64_t> shape, int64_t begin, int64_t end);

struct TensorType {
  Type element = Type::kUnknown;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return Product(shape); }
  size_t bytes() const;      // Saturates too.
  std::string Text() const;  // "float32 1x3x224x224".

  bool operator==(const TensorType&) const = default;
};

}  // namespace quern

#endif  // QUERN_BASE_IR_TENSOR_H_
