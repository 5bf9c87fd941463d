// Orders of numbers, and the launches that sort by them.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_SORT_H_
#define QUERN_PLUGINS_OPENCL_STEPS_SORT_H_

#include <optional>
#include <vector>

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

// As kernels/order.cl has it.
struct Order {
  Type key_type() const { return numbers == Type::kInt64 ? Type::kInt64 : Type::kInt32; }

  void Define(KernelBuilder& kernel) const;

  // A kernel's arguments, with those for ROWS_PARAMETERS after the first.
  std::vector<Argument> WithRows(std::vector<Argument> arguments) const;

  Type numbers = Type::kInt32;  // Or int64, or float32.
  bool descending = false;
  bool nan_first = false;
  std::optional<Tensor> rows = {};  // A dense matrix, if it is that whose rows are ordered.
};

// [outer][inner][extent]: each line's keys in order, and as int32 the places that they come from.
struct Sorted {
  StorageRef keys, places;
};

// Adds launches that sort the lines of a dense tensor, as far as the `wanted` first of each. Equals
// keep their order.
Sorted Sort(const Target& target, const StorageRef& x, const ExtentSplit& lines, const Order& order,
            Extent wanted, Launches& launches);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_SORT_H_
