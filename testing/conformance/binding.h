// Memory for a run's input or output, with traps around it.

#ifndef QUERN_TESTING_CONFORMANCE_BINDING_H_
#define QUERN_TESTING_CONFORMANCE_BINDING_H_

#include <optional>

#include "testing/conformance/case.h"
#include "testing/conformance/guarded_memory.h"

namespace quern::conformance {

// None of these is aligned to more than an element, but by chance.
enum class Place { kBeforeGuardPage, kAfterGuardPage, kInDeviceBuffer };

class Binding {
 public:
  // Holds a copy of `contents`, which a run may not change if it is an input.
  Binding(const Engine& engine, Place place, const Array& contents, bool input);

  const Tensor& tensor() const { return tensor_; }

  // What it holds now. Fails the test if the memory around it has changed.
  Array Read() const;

 private:
  std::optional<GuardedBlock> block_;
  std::optional<Buffer> buffer_;
  size_t margin_;
  Tensor tensor_;
};

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_BINDING_H_
