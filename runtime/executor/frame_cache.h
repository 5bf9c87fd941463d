// One instance's frames on one device. Finding one neither locks nor allocates, and nor does
// resizing it to extents that it has had room for. A new one is made from the program's stage.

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
  enum class Use {
    kRun,
    kRunInFixedMemory,  // The caller asks for the scratchpad's size, or provides it.
    kPrepare,
  };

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
                                       std::span<Result* const> outputs, Use use);

  // Whether the device has failed to compile a stage since this was last asked.
  bool TakeDeviceFailure() { return std::exchange(device_failed_, false); }

 private:
  struct Entry {
    StageKey key;  // With the numbers that the frame was last resized to.
    std::shared_ptr<Frame> frame;
  };

  // Both are for the inputs that `key_` describes. The first gives null if no frame serves them.
  StatusOr<std::shared_ptr<Entry>> FindAndResize();
  StatusOr<std::shared_ptr<Entry>> Create(const Routine& routine,
                                          std::span<const TensorRef* const> inputs,
                                          std::span<Result* const> outputs, Fit fit);

  StageCache& stages_;
  Queue& queue_;
  RandomState& random_;
  const int32_t* const cancelled_;  // The instance's flag.
  RecentlyUsed<Entry> prepared_, others_;
  StageKey key_;  // Kept for its memory.
  bool device_failed_ = false;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_FRAME_CACHE_H_
