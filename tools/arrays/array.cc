#include "tools/arrays/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "tools/arrays/fail.h"

namespace quern::tools {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64);

// The upper half of a float32.
class Bfloat16 {
 public:
  Bfloat16() = default;
  explicit Bfloat16(Number value) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits_ = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator Number() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_ = 0;
};

// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visitor>
auto WithElement(int32_t type, const Visitor& visit) {
  switch (type) {
    case QUERN_FLOAT32:
      return visit(float{});
    case QUERN_FLOAT64:
      return visit(double{});
    case QUERN_FLOAT16:
      return visit(_Float16{});
    case QUERN_BFLOAT16:
      return visit(Bfloat16{});
    case QUERN_INT8:
      return visit(int8_t{});
    case QUERN_INT16:
      return visit(int16_t{});
    case QUERN_INT32:
      return visit(int32_t{});
    case QUERN_INT64:
      return visit(int64_t{});
    case QUERN_BITS:
    case QUERN_BOOL:
    case QUERN_UINT8:
      return visit(uint8_t{});
    case QUERN_UINT16:
      return visit(uint16_t{});
    case QUERN_UINT32:
      return visit(uint32_t{});
    case QUERN_UINT64:
      return visit(uint64_t{});
    default:
      Fail("ONNX's element type ", type, " is not supported");
  }
}

size_t ElementCount(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<size_t>());
}

// Where a packed element lies, counted in bits: each row is padded to a whole byte.
size_t BitPlace(const Shape& shape, size_t index) {
  const size_t row = shape.empty() ? 1 : shape.back();
  return index / row * ((row + 7) / 8 * 8) + index % row;
}

// Whether an integer type has this value.
bool Holds(int32_t type, Number value) {
  if (type == QUERN_BOOL) return value == 0 || value == 1;
  if (type == QUERN_BITS) return std::abs(value) == 1;
  return WithElement(type, [&]<typename T>(T) {
    return value >= static_cast<Number>(std::numeric_limits<T>::lowest()) &&
           value <= static_cast<Number>(std::numeric_limits<T>::max());
  });
}

}  // namespace

bool IsFloat(int32_t type) {
  return type == QUERN_FLOAT32 || type == QUERN_FLOAT64 || type == QUERN_FLOAT16 ||
         type == QUERN_BFLOAT16;
}

std::string ShapeText(std::span<const int64_t> shape) {
  return shape.empty() ? "scalar" : absl::StrJoin(shape, "x");
}

std::string NumberText(Number value, int32_t type) {
  if (IsFloat(type)) return absl::StrCat(static_cast<double>(value));
  return value < 0 ? absl::StrCat(static_cast<int64_t>(value))
                   : absl::StrCat(static_cast<uint64_t>(value));
}

size_t ByteSize(int32_t type, std::span<const int64_t> shape) {
  constexpr Number kMostBytes = uint64_t{1} << 46;
  if (shape.size() > QUERN_MAX_RANK) {
    Fail("it has ", shape.size(), " axes, and the limit is ", QUERN_MAX_RANK);
  }
  Number bytes = WithElement(type, [](auto element) { return sizeof element; });
  for (const int64_t extent : shape) {
    if (extent < 0) Fail("the shape ", ShapeText(shape), " has a negative extent");
    bytes *= extent;
  }
  if (bytes > kMostBytes) Fail("the shape ", ShapeText(shape), " is too large for any memory");
  return Tensor(type, shape).bytes();
}

Array::Array(int32_t type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(ByteSize(type, shape_)),
      count_(ElementCount(shape_)) {}

Array::Array(int32_t type, Shape shape, std::string_view bytes)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(bytes.begin(), bytes.end()),
      count_(ElementCount(shape_)) {
  if (const size_t needed = ByteSize(type, shape_); bytes.size() != needed) {
    Fail(bytes.size() < needed ? "it is cut short: " : "", TypeText(), " needs ", needed,
         " bytes of data, and there are ", bytes.size());
  }
}

Array::Array(const Tensor& tensor)
    : Array(tensor.type(), Shape(tensor.shape().begin(), tensor.shape().end()),
            {static_cast<const char*>(tensor.data()), tensor.bytes()}) {}

std::string Array::TypeText() const {
  return absl::StrCat(quern_type_name(type_), " ", ShapeText(shape_));
}

Number Array::operator[](size_t index) const {
  if (type_ == QUERN_BITS) {
    const size_t place = BitPlace(shape_, index);
    return (bytes_[place / 8] >> place % 8 & 1) != 0 ? 1 : -1;
  }
  return WithElement(type_, [&]<typename T>(T) {
    return static_cast<Number>(reinterpret_cast<const T*>(bytes_.data())[index]);
  });
}

void Array::NormalizeBools() {
  if (type_ != QUERN_BOOL) return;
  for (char& byte : bytes_) byte = byte != 0 ? 1 : 0;
}

void Array::Set(size_t index, Number value) {
  if (type_ == QUERN_BITS) {
    const size_t place = BitPlace(shape_, index);
    const int bit = 1 << place % 8;
    bytes_[place / 8] = value > 0 ? bytes_[place / 8] | bit : bytes_[place / 8] & ~bit;
    return;
  }
  WithElement(type_, [&]<typename T>(T) {
    reinterpret_cast<T*>(bytes_.data())[index] = static_cast<T>(value);
  });
}

Array Array::As(int32_t type) const {
  if (type == type_) return *this;
  const char* const needed = quern_type_name(type);
  if (IsFloat(type) != IsFloat(type_)) {
    Fail("it holds ", quern_type_name(type_), ", but ", needed, " is needed");
  }
  Array result(type, shape_);
  for (size_t i = 0; i < count_; ++i) {
    const Number value = (*this)[i];
    const bool storable = IsFloat(type) || Holds(type, value);
    if (storable) result.Set(i, value);
    if (!storable || std::isinf(result[i]) != std::isinf(value)) {
      Fail("its ", quern_type_name(type_), " element ", i, " is ", NumberText(value, type_),
           ", which does not fit the ", needed, " that is needed");
    }
  }
  return result;
}

}  // namespace quern::tools
