// All that a stage depends on of a routine's inputs.

#ifndef QUERN_RUNTIME_COMPILER_STAGE_KEY_H_
#define QUERN_RUNTIME_COMPILER_STAGE_KEY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/compiler/layout.h"

namespace quern {

struct StageKey {
  // Keeps its memory.
  void Reset(int64_t routine_serial);

  // `elements` are null unless the input is deciding.
  void Append(const TensorLayout& input, const std::byte* elements);

  bool operator==(const StageKey&) const = default;

  // What no stage can leave free: types, ranks, strides, and deciding elements that are not below.
  std::vector<int64_t> family;

  // What one may: the extents of dense inputs; the extents and then the capacity of one that has
  // room; and the elements of short deciding lists of integers.
  std::vector<int64_t> numbers;

  // The places of numbers that are bound to change, and so are variables from the first stage on.
  std::vector<size_t> free;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STAGE_KEY_H_
