// One instance's way to its device: the stream, what is under way in it, and the copies and the
// allocations that have to mind that.

#ifndef QUERN_RUNTIME_EXECUTOR_QUEUE_H_
#define QUERN_RUNTIME_EXECUTOR_QUEUE_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "base/error.h"
#include "runtime/engine/device.h"
#include "runtime/engine/memory.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

class Queue {
 public:
  Queue(std::shared_ptr<const Device> device, PluginObject stream);

  const std::shared_ptr<const Device>& device() const { return device_; }
  void* stream() const { return stream_.get(); }

  // Notes that work was put into the stream, which Drain waits for.
  void MarkBusy() { busy_ = true; }
  Status Drain() { return busy_ ? Wait() : OkStatus(); }

  // The same, when nobody will hear of a failure.
  void Abandon() noexcept;

  // At most one side is the device's, and then the copy is only put into the stream.
  Status Copy(Side to, quern_region destination, Side from, quern_region source, size_t size);

  // Has a block hold at least `size` bytes. If it must grow, its contents are lost.
  Status Reserve(Block& block, Side side, size_t size) {
    return block.memory() != nullptr && block.size() >= size ? OkStatus() : Grow(block, side, size);
  }

  // Gives a result its type, and memory on its side.
  Status Fit(Result& result, const TensorType& type);

  // Makes a result a copy of a dense operand, and returns when it is.
  Status Assign(Result& result, const TensorRef& source);

  // In real time, what would allocate or compile fails instead.
  void set_real_time(bool real_time) { real_time_ = real_time; }
  size_t memory_limit() const { return memory_limit_; }
  bool real_time() const { return real_time_; }
  Status MayAllocate() const;

 private:
  Status Wait();
  Status Grow(Block& block, Side side, size_t size);

  const std::shared_ptr<const Device> device_;
  const PluginObject stream_;
  const size_t memory_limit_;
  bool busy_ = false, real_time_ = false;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_QUEUE_H_
