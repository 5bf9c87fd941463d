// A kernel is the reference code for an operator that is not lowered any further.
//
// Preparing one checks the node, gives its output types and captures all that running needs. So
// each attribute is read in one place, and a run allocates nothing.
//
// Extents that may vary are captured as they are, and a run learns their values from its Buffers. A
// kernel that reads one as a number while it is prepared fixes it instead.

#ifndef QUERN_RUNTIME_REFERENCE_KERNELS_KERNEL_H_
#define QUERN_RUNTIME_REFERENCE_KERNELS_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/ir/graph.h"
#include "runtime/cancellation.h"
#include "runtime/reference/refusal.h"

namespace quern::ops {

// A node, as far as it is known before it runs.
struct Signature {
  const ValueType& input(size_t index) const;
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
  const Extents& output_shape() const;
  bool varies() const;

  // An attribute with one number for each of `count` axes.
  Extents PerAxis(std::string_view name, size_t count) const;

  // The attribute "axis", which is not negative.
  int Axis() const;

  std::string_view op;
  std::vector<const ValueType*> inputs;  // Null for one that is left out.
  const Attributes& attributes;

  // The first output's, for the operators that cannot tell them from the above.
  const Extents* shape = nullptr;
  Type to = Type::kUnknown;
};

// A number for each axis, and 1 for each past the rank.
using Dims = std::array<int64_t, QUERN_MAX_RANK>;

struct Buffers {
  template <typename T = std::byte>
  const T* in(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T = std::byte>
  T* out(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
  template <typename T>
  T* work() const {
    return static_cast<T*>(workspace);
  }

  // Their values in this run.
  int64_t At(Extent extent) const { return extent.At(variables); }
  AxisSplit At(const ExtentSplit& split) const;
  Dims At(const Extents& list) const;

  // Throws a refusal once the work is cancelled. A kernel calls it at least every few milliseconds.
  void Poll() const {
    if (IsSet(cancelled)) Refuse(QUERN_CANCELLED, {"it was cancelled"});
  }

  // std::copy_n and a fill with zeros, which poll. The first returns the end of what it wrote.
  std::byte* Copy(const std::byte* from, size_t size, std::byte* to) const;
  void Clear(void* memory, size_t size) const;

  const void* const* inputs;
  void* const* outputs;
  void* workspace;
  const int32_t* cancelled = nullptr;
  Variables variables = {};
};

struct Kernel {
  std::vector<ValueType> outputs;
  std::function<void(const Buffers&)> run = {};  // Only called if some output has elements.
  Extent workspace_bytes = 0;
  int64_t work_per_element = 1;  // Roughly, in multiplications.
};

struct KernelEntry {
  std::string_view op;
  Kernel (*prepare)(const Signature& node);
};

// Null if there is none.
const KernelEntry* FindKernel(std::string_view op);

std::vector<std::string_view> ListKernels();

// The families, each in the file of its name.
Kernel PrepareElementwise(const Signature& node);
std::span<const KernelEntry> AxisKernels();
std::span<const KernelEntry> MovementKernels();
std::span<const KernelEntry> ProductKernels();
std::span<const KernelEntry> RareKernels();

// NumPy's rule, for shapes of any ranks.
Extents BroadcastShapes(const Extents& a, const Extents& b);

void RequireType(const ValueType& tensor, Type element);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_KERNELS_KERNEL_H_
