#include "runtime/compiler/stage_key.h"

#include <cstring>
#include <span>

#include "runtime/compiler/lower/shape_tensors.h"
#include "runtime/reference/kernels/elements.h"

namespace quern {

void StageKey::Reset(int64_t routine_serial) {
  family.assign(1, routine_serial);
  numbers.clear();
  free.clear();
}

void StageKey::Append(const TensorLayout& input, const std::byte* elements) {
  const auto& [type, strides, room] = input;
  family.push_back(static_cast<int64_t>(type.element) << 16 | type.rank() << 8 | strides.size());
  family.push_back(room ? static_cast<int64_t>(room->output) * QUERN_MAX_RANK + room->axis : -1);
  if (room) {
    numbers.insert(numbers.end(), type.shape.begin(), type.shape.end());
    free.push_back(numbers.size());
    numbers.push_back(room->capacity);
    return;
  }
  family.insert(family.end(), strides.begin(), strides.end());
  std::vector<int64_t>& shapes = elements == nullptr && strides.empty() ? numbers : family;
  shapes.insert(shapes.end(), type.shape.begin(), type.shape.end());
  if (elements == nullptr || type.count() == 0) return;

  const bool is_index = type.element == Type::kInt64 || type.element == Type::kInt32;
  if (is_index && type.count() <= ops::kMaxShapeTensorElements) {
    numbers.resize(numbers.size() + type.count());
    ops::Load<int64_t>(type.element, elements, {}, std::span(numbers).last(type.count()));
  } else {
    const size_t end = family.size();
    family.resize(end + DivideUp(type.bytes(), sizeof(int64_t)));
    std::memcpy(&family[end], elements, type.bytes());
  }
}

}  // namespace quern
