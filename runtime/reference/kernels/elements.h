// Kernels compute in float, double, int64_t or uint64_t, and convert at their edges. That keeps
// them small: only the two functions here know every type.

#ifndef QUERN_RUNTIME_REFERENCE_KERNELS_ELEMENTS_H_
#define QUERN_RUNTIME_REFERENCE_KERNELS_ELEMENTS_H_

#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

#include "base/ir/tensor.h"

namespace quern::ops {

// Where elements lie in a tensor, counted in elements.
struct Line {
  int64_t start = 0;
  int64_t step = 1;
};

// Both convert as Cast does: integers wrap, and floats saturate at 64 bits on the way to them.
template <typename T>
void Load(Type type, const void* tensor, Line line, std::span<T> values);
template <typename T>
void Store(std::span<const T> values, Type type, void* tensor, Line line = {});

template <typename T>
T LoadOne(Type type, const void* tensor, int64_t index) {
  T value;
  Load<T>(type, tensor, {index}, {&value, 1});
  return value;
}

template <typename T>
void StoreOne(T value, Type type, void* tensor, int64_t index) {
  Store<T>({&value, 1}, type, tensor, {index});
}

bool IsSignedInteger(Type type);

// Calls `body` with a zero of the 64-bit type that holds all of `type`'s values.
template <typename Body>
auto WithWideType(Type type, Body body) {
  if (IsFloat(type)) return body(double{});
  return IsSignedInteger(type) ? body(int64_t{}) : body(uint64_t{});
}

// Arithmetic on the result wraps where that on a signed integer would be undefined.
template <typename T>
auto Wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

template <typename T>
bool IsNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// Both keep NaN.
template <typename T>
T Larger(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}
template <typename T>
T Smaller(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_KERNELS_ELEMENTS_H_
