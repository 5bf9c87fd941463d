// One instance's frames on one device. Finding one neither locks nor allocates; a new one is made
// from the program's stage.

#ifndef QUERN_RUNTIME_EXECUTOR_FRAME_CACHE_H_
#define QUERN_RUNTIME_EXECUTOR_FRAME_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/recently_used.h"
#include "runtime/compiler/stage_cache.h"
#include "runtime/executor/frame.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/random_state.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

class FrameCache {
 public:
  // It keeps `limit` frames that were prepared, and as many others.
  FrameCache(StageCache& stages, Queue& queue, RandomState& random, const int32_t* cancelled,
             size_t limit)
      : stages_(stages),
        queue_(queue),
        random_(random),
        cancelled_(cancelled),
        prepared_(limit),
        others_(limit) {}

  // Deciding inputs are on the host.
  StatusOr<std::shared_ptr<Frame>> Get(const Routine& routine,
                                       std::span<const TensorRef* const> inputs,
                                       std::span<Result* const> outputs, bool prepares);

  // Whether the device has failed to compile a stage since this was last asked.
  bool TakeDeviceFailure() { return std::exchange(device_failed_, false); }

 private:
  StatusOr<std::shared_ptr<Frame>> Create(const Routine& routine,
                                          std::span<const TensorRef* const> inputs,
                                          std::span<Result* const> outputs);

  StageCache& stages_;
  Queue& queue_;
  RandomState& random_;
  const int32_t* const cancelled_;  // The instance's flag.
  RecentlyUsed<Frame> prepared_, others_;
  std::vector<int64_t> key_;  // Kept for its memory.
  bool device_failed_ = false;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_FRAME_CACHE_H_
