// What Loop and Scan share: calling a body again and again, with what one trip gives to the next.

#ifndef QUERN_RUNTIME_EXECUTOR_TRIPS_H_
#define QUERN_RUNTIME_EXECUTOR_TRIPS_H_

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "runtime/compiler/call.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

// Trips write to two sets of results in turn, so that a carried value is never copied. It keeps its
// memory from run to run.
class Trips {
 public:
  // Runs the body to its end or, unless `compute`, only gives the outputs their types.
  using Body = absl::FunctionRef<Status(std::span<const TensorRef* const> inputs,
                                        std::span<Result* const> outputs, bool compute)>;

  // The roles of the body's inputs.
  struct Layout {
    size_t first_carried, carried_count;  // They come from its first outputs.
    size_t first_captured;                // From here on, they are the same at each trip.
    Side carried_side;
  };

  void Begin(const Call& call, std::span<const TensorRef* const> inputs, const Layout& layout);

  // What the next trip reads and writes. An output that is set holds for that trip only.
  const TensorRef& input(size_t index) const { return *inputs_[index]; }
  void SetInput(size_t index, const TensorRef& input) { inputs_[index] = &input; }
  void SetOutput(size_t index, Result& output) { outputs_[index] = &output; }

  // Unless `compute`, the carried inputs stay as they are.
  Status Make(Body body, bool compute);

  // Of the last trip, unless that output was set.
  const Result& output(size_t index) const { return results_[1 - turn_][index]; }

 private:
  void PointAtResults();

  Layout layout_ = {};
  std::vector<const TensorRef*> inputs_;
  std::vector<Result*> outputs_;
  std::array<std::vector<Result>, 2> results_;
  int turn_ = 0;  // Which of them the next trip writes.
  std::vector<TensorRef> captures_;
  std::vector<Result> mirrors_;
};

// So that what the items have allocated is kept.
template <typename T>
void GrowTo(std::vector<T>& items, size_t size) {
  if (items.size() < size) items.resize(size);
}

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_TRIPS_H_
