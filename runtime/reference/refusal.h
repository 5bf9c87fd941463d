// Lowerings and kernels read like formulas because they check with Require, which throws. Nothing
// thrown leaves this package: each of its entry points turns a refusal into a Status.

#ifndef QUERN_RUNTIME_REFERENCE_REFUSAL_H_
#define QUERN_RUNTIME_REFERENCE_REFUSAL_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "base/ir/graph.h"

namespace quern::ops {

// A piece of a message. It borrows what it shows, which is only turned into text on failure.
struct Phrase {
  Phrase(const char* text) : value(text) {}
  Phrase(std::string_view text) : value(text) {}
  Phrase(const std::string& text) : value(std::string_view(text)) {}
  Phrase(std::integral auto number) : value(static_cast<int64_t>(number)) {}
  Phrase(Type type) : value(type) {}
  Phrase(const Shape& list) : value(&list) {}
  Phrase(const TensorType& type) : value(&type) {}
  Phrase(Extent number) : value(number.hint()) {}
  Phrase(const Extents& list) : value(&list) {}
  Phrase(const ValueType& type) : value(&type) {}

  std::variant<const char*, std::string_view, int64_t, Type, const Shape*, const TensorType*,
               const Extents*, const ValueType*>
      value;
};

[[noreturn, gnu::cold]] void Refuse(quern_code code, std::initializer_list<Phrase> message);

template <typename... Pieces>
[[noreturn, gnu::always_inline]] inline void Unsupported(const Pieces&... what) {
  Refuse(QUERN_UNSUPPORTED, {what..., " is not supported"});
}

template <typename... Pieces>
[[gnu::always_inline]] inline void Require(bool condition, const Pieces&... message) {
  if (!condition) Refuse(QUERN_INVALID_ARGUMENT, {message...});
}

void RequireOk(const Status& status);

Status CatchRefusal(absl::FunctionRef<void()> body);

// The most elements that a tensor may have, counting an extent of 0 as 1. Sums of extents, and
// sizes in bytes, therefore cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 46;

// Counts a negative axis from the end.
int CheckedAxis(int64_t axis, int rank);

// A count from `least` to 2^30, so that a few products of such can be added without overflow.
int64_t CheckedCount(std::string_view name, int64_t count, int64_t least = 1);
Extent CheckedExtent(std::string_view name, Extent count, int64_t least = 0);

// An attribute that is one of `choices`, by default the first.
std::string_view CheckedChoice(const Attributes& attributes, std::string_view name,
                               std::initializer_list<const char*> choices);

// Counts a negative index from the end.
template <WholeNumber A, WholeNumber B, typename Number = std::common_type_t<A, B, int64_t>>
Number CheckedIndex(A index, B extent) {
  if (index < -extent || index >= extent) {
    Refuse(QUERN_OUT_OF_RANGE, {"index ", index, " is out of range for an extent of ", extent});
  }
  return index < 0 ? Number(index + extent) : Number(index);
}

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_REFUSAL_H_
