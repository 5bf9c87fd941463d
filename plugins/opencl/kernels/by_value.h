// Kernel arguments that are numbers, or structs of them. Each number may vary as an Extent does.

#ifndef QUERN_PLUGINS_OPENCL_KERNELS_BY_VALUE_H_
#define QUERN_PLUGINS_OPENCL_KERNELS_BY_VALUE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/ir/extent.h"

namespace quern::opencl {

// A whole number, and the form in which a kernel gets it.
struct Field {
  enum class Form : int64_t { kInt, kLong, kFloat, kDivisor };

  Form form;
  Extent value;
};

struct Int : Field {
  Int(WholeNumber auto number) : Field{Form::kInt, number} {}
};
struct Long : Field {
  explicit Long(Extent number) : Field{Form::kLong, number} {}
};
struct Float : Field {
  Float(float number) : Field{Form::kInt, std::bit_cast<int32_t>(number)} {}
  explicit Float(Extent number) : Field{Form::kFloat, number} {}
};
// As in base.cl. It is exact for every dividend below 2^31.
struct Divisor : Field {
  explicit Divisor(Extent number) : Field{Form::kDivisor, number} {}
};

struct ByValue {
  ByValue() = default;
  ByValue(const Field& field);

  void Append(const ByValue& more);

  // Gives the fields that vary their values in a run. Returns whether any byte has changed.
  bool Update(Variables variables);

  std::string bytes;                              // At first, with the hints.
  std::vector<std::pair<size_t, Field>> varying;  // By their places in those.
};

// `T` consists of Fields alone, in the order in which the kernel declares them.
template <typename T>
  requires(alignof(T) == alignof(Field) && sizeof(T) % sizeof(Field) == 0)
ByValue Bytes(const T& fields) {
  ByValue all;
  for (const Field& field : std::bit_cast<std::array<Field, sizeof(T) / sizeof(Field)>>(fields)) {
    all.Append(field);
  }
  return all;
}

// `T` has the layout that the kernel declares.
template <typename T>
  requires std::is_trivially_copyable_v<T>
ByValue RawBytes(const T& value) {
  ByValue raw;
  raw.bytes.assign(reinterpret_cast<const char*>(&value), sizeof value);
  return raw;
}

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_KERNELS_BY_VALUE_H_
