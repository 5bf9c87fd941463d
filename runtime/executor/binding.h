// The caller's tensors, checked.

#ifndef QUERN_RUNTIME_EXECUTOR_BINDING_H_
#define QUERN_RUNTIME_EXECUTOR_BINDING_H_

#include <memory>

#include "base/error.h"
#include "base/ir/graph.h"
#include "quern/quern.h"
#include "runtime/engine/memory.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

// A quern_tensor in this version's layout, with the buffer that it names.
struct CallersTensor {
  quern_tensor tensor = {};
  std::shared_ptr<Buffer> buffer;
};

// Without elements, its region's memory is null.
struct Binding : TensorRef {
  // Allocates nothing when the rank has been seen before. After a failure it is of no use.
  Status Set(const CallersTensor& given);

  bool has_elements() const { return region.memory != nullptr || type.count() == 0; }

  std::shared_ptr<Buffer> buffer;
};

// A copy of a tensor in host memory.
StatusOr<Value> CopyToConstant(const CallersTensor& given);

// Describes a dense operand on the host, which outlives the description.
quern_tensor Describe(const TensorRef& operand);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_BINDING_H_
