// The memory that runs work in: one instance's, that of several in turn, or the caller's.

#ifndef QUERN_RUNTIME_EXECUTOR_SCRATCHPAD_H_
#define QUERN_RUNTIME_EXECUTOR_SCRATCHPAD_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os/fork.h"
#include "runtime/engine/memory.h"
#include "runtime/executor/queue.h"

namespace quern {

// Blocks that grow to what their largest user needs.
class Scratchpad {
 public:
  explicit Scratchpad(std::shared_ptr<const Device> device) : device_(std::move(device)) {}

  const Device& device() const { return *device_; }

  // The bytes that it holds on the device's side. Safe from any thread.
  size_t size() const { return size_; }

  // The memory is freed when the last user leaves.
  void Join();
  void Leave();
  void Free(Side side);

  // Whoever shares it holds this from Grant until the work is done.
  os::ForkAwareMutex& turn() { return turn_; }

  Status Grant(Side side, std::span<const size_t> sizes, Queue& queue,
               std::vector<quern_region>& regions);

 private:
  const std::shared_ptr<const Device> device_;
  os::ForkAwareMutex turn_;
  int users_ = 0;
  std::array<std::vector<Block>, kSideCount> blocks_;
  std::atomic<size_t> size_ = 0;
};

// Whether the caller's memory can serve as a scratchpad on that side.
Status CheckScratchpad(const TensorRef& memory, Side side);

// The bytes of the caller's memory that such blocks need, one after another.
size_t JoinedSize(Side side, std::span<const size_t> sizes);

Status GrantFrom(const TensorRef& memory, std::span<const size_t> sizes,
                 std::vector<quern_region>& regions);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_SCRATCHPAD_H_
