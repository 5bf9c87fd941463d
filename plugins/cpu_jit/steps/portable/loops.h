// What the portable steps' loops share.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_LOOPS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_LOOPS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/planner.h"
#include "plugins/cpu_jit/steps/portable/versions.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

template <auto kLoop>
auto Vectorized(const Machine& machine) {
  return machine.lanes() > 4 ? Versions<kLoop>::Wide : Versions<kLoop>::Narrow;
}

template <auto kLoop>
auto VectorizedWidest(const Machine& machine) {
  return machine.lanes() > 8 ? Versions<kLoop>::Widest : Vectorized<kLoop>(machine);
}

// For loops that few models have.
template <auto kLoop>
inline constexpr auto kSmall = Versions<kLoop>::Narrow;

// Calls visit(i) for each i below `count`, and meanwhile fetches as many elements of each of `rows`
// into the second cache. Where a loop jumps from page to page, the processor would begin too late.
template <typename T>
void ForEachFetching(std::initializer_list<const T*> rows, int64_t count, auto visit) {
  constexpr int64_t kLine = 64 / sizeof(T);
  int64_t first = 0;
  for (; first + kLine <= count; first += kLine) {
    for (const T* row : rows) __builtin_prefetch(row + first, 0, 2);
    for (int64_t i = 0; i < kLine; ++i) visit(first + i);
  }
  for (; first < count; ++first) visit(first);
}

// ---- Types. Each visitor gets a zero of one.

inline bool IsNumber(Type type) {
  return type == Type::kFloat32 || type == Type::kInt32 || type == Type::kInt64;
}

auto WithNumber(Type type, auto visit) {
  if (type == Type::kFloat32) return visit(float{});
  return type == Type::kInt32 ? visit(int32_t{}) : visit(int64_t{});
}

// For elements that are only moved.
auto WithSize(size_t bytes, auto visit) {
  if (bytes <= 2) return bytes == 1 ? visit(uint8_t{}) : visit(uint16_t{});
  return bytes == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

// ---- Ways to combine two numbers. Integers wrap, and NaN is kept.

template <typename T>
auto Wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

inline constexpr auto kPlus = []<typename T>(T a, T b) -> T { return Wrapping(a) + Wrapping(b); };
inline constexpr auto kTimes = []<typename T>(T a, T b) -> T { return Wrapping(a) * Wrapping(b); };
// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
inline constexpr auto kLarger = [](auto a, auto b) { return (a > b) | (a != a) ? a : b; };
inline constexpr auto kSmaller = [](auto a, auto b) { return (a < b) | (a != a) ? a : b; };
// NOLINTEND(misc-redundant-expression)

// ---- A group's tensors

inline Type InputType(const Planner& planner, const Group& group, size_t index = 0) {
  return planner.graph.type(group.inputs[index].value).element;
}

Ref OutputOf(Planner& planner, const Group& group, size_t index);

// Around the node's attribute "axis", or its "axes".
ExtentSplit SplitFor(const Node& node, const Extents& shape);

// Notes an index that is out of range, on any thread of a run.
class IndexCheck {
 public:
  // Counts a negative index from the end. False if it is out of range.
  bool Resolve(int64_t& index, int64_t extent) {
    if (Wrapping(index) < Wrapping(extent)) [[likely]] {
      return true;
    }
    if (index >= 0 || index + extent < 0) {
      Fail(index, extent);
      return false;
    }
    index += extent;
    return true;
  }

  Status StatusFor(std::string_view node) const;

 private:
  [[gnu::cold]] void Fail(int64_t index, int64_t extent);

  std::atomic<bool> failed_ = false;
  int64_t index_ = 0, extent_ = 0;
};

// Items that each need much working memory. Only as many threads get some as have work to do.
class HeavyItems {
 public:
  // Work on an item touches about `item_bytes`.
  void Resize(Sizing& sizing, int64_t count, int64_t item_bytes);

  void Run(RunContext& context,
           absl::FunctionRef<void(int64_t item, std::byte* memory)> work) const;

 private:
  int64_t count_ = 0, threads_ = 0;
  int64_t start_ = 0, bytes_ = 0;  // In the workspace.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_LOOPS_H_
