#include "base/ir/tensor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace quern {
namespace {

struct TypeFacts {
  Type type;
  const char* name;
  size_t size;
  bool is_float = false;
};

constexpr TypeFacts kTypes[] = {
    {Type::kFloat32, "float32", 4, true}, {Type::kInt64, "int64", 8},
    {Type::kInt32, "int32", 4},           {Type::kBool, "bool", 1},
    {Type::kUint8, "uint8", 1},           {Type::kInt8, "int8", 1},
    {Type::kUint16, "uint16", 2},         {Type::kInt16, "int16", 2},
    {Type::kUint32, "uint32", 4},         {Type::kUint64, "uint64", 8},
    {Type::kFloat16, "float16", 2, true}, {Type::kBfloat16, "bfloat16", 2, true},
    {Type::kFloat64, "float64", 8, true}, {Type::kBits, "bits", 1},
};

TypeFacts FactsOf(Type type) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.type == type) return facts;
  }
  return {type, "unknown", 0};
}

}  // namespace

const char* TypeName(Type type) { return FactsOf(type).name; }
bool IsFloat(Type type) { return FactsOf(type).is_float; }
size_t ElementSize(Type type) { return FactsOf(type).size; }

int64_t Product(std::span<const int64_t> extents) {
  int64_t product = 1;
  for (const int64_t extent : extents) {
    if (__builtin_mul_overflow(product, extent, &product)) {
      product = std::numeric_limits<int64_t>::max();
    }
  }
  return product;
}

Shape DenseStrides(std::span<const int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = Product(std::array{strides[axis], shape[axis]});
  }
  return strides;
}

std::string ShapeText(std::span<const int64_t> shape) {
  return shape.empty() ? "scalar" : absl::StrJoin(shape, "x");
}

AxisSplit SplitAt(std::span<const int64_t> shape, int64_t begin, int64_t end) {
  return {Product(shape.first(begin)), Product(shape.subspan(begin, end - begin)),
          Product(shape.subspan(end))};
}

size_t TensorType::bytes() const {
  if (element == Type::kBits && !shape.empty()) {
    const int64_t rows = Product(std::span(shape).first(shape.size() - 1));
    return Product(std::array{rows, shape.back() / 8 + (shape.back() % 8 != 0)});
  }
  return Product(std::array{count(), static_cast<int64_t>(ElementSize(element))});
}

std::string TensorType::Text() const {
  return absl::StrCat(TypeName(element), " ", ShapeText(shape));
}

}  // namespace quern
