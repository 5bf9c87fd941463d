// A dense tensor that owns its elements.

#ifndef QUERN_TOOLS_ARRAYS_ARRAY_H_
#define QUERN_TOOLS_ARRAYS_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quern/quern.hpp"

namespace quern::tools {

using Shape = std::vector<int64_t>;

// Holds any element of any type exactly, 64-bit integers included.
using Number = long double;

bool IsFloat(int32_t type);

// "1x3x224x224", or "scalar".
std::string ShapeText(std::span<const int64_t> shape);

// Six digits of a float, all of an integer.
std::string NumberText(Number value, int32_t type);

// The size of a dense tensor. Fails if no machine could hold it.
size_t ByteSize(int32_t type, std::span<const int64_t> shape);

class Array {
 public:
  // Of zeros.
  Array(int32_t type, Shape shape);
  // Copies `bytes`, which must be as many as the shape needs.
  Array(int32_t type, Shape shape, std::string_view bytes);
  // Copies a dense tensor on the host.
  explicit Array(const Tensor& tensor);

  int32_t type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t count() const { return count_; }
  std::span<char> bytes() { return bytes_; }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  Tensor tensor() const { return {type_, shape_, bytes_.data()}; }

  // "float32 1x3x224x224".
  std::string TypeText() const;

  // Elements are counted in row-major order. A packed bit reads as +1 or -1.
  Number operator[](size_t index) const;
  void Set(size_t index, Number value);

  // A file may store true as any byte but 0. Makes that 1, and leaves other types alone.
  void NormalizeBools();

  // Converts one float type to another, or one integer type to another, bool included. Fails if an
  // integer would change or a float overflow.
  Array As(int32_t type) const;

 private:
  int32_t type_;
  Shape shape_;
  std::vector<char> bytes_;
  size_t count_;
};

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_ARRAY_H_
