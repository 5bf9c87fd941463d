// Memory on a device or on the host.

#ifndef QUERN_RUNTIME_ENGINE_MEMORY_H_
#define QUERN_RUNTIME_ENGINE_MEMORY_H_

#include <cstddef>
#include <memory>

#include "base/error.h"
#include "base/os/fork.h"
#include "runtime/engine/device.h"

namespace quern {

// An engine on the CPU has all of its memory on the host's side.
enum Side { kHostSide, kDeviceSide, kSideCount };

inline Side SideOf(const Device& device) { return device.on_host() ? kHostSide : kDeviceSide; }

// One allocation, or none. Its device outlives it.
class Block {
 public:
  Block() = default;
  static StatusOr<Block> Allocate(const Device& device, Side side, size_t size);

  // Leaves the caller's memory to the caller.
  static StatusOr<Block> Wrap(const Device& device, void* native, size_t size);

  // A pointer, or the device's handle.
  void* memory() const { return memory_.get(); }
  size_t size() const { return memory_ ? memory_.get_deleter().size : 0; }

 private:
  struct Release {
    void operator()(void* memory) const;

    const Device* device;  // Null if there is nothing to release.
    Side side;
    size_t size;
  };

  Block(void* memory, Release release) : memory_(memory, release) {}

  std::unique_ptr<void, Release> memory_;
};

// The application's memory on an engine's device.
class Buffer {
 public:
  Buffer(std::shared_ptr<const Device> device, Block block, size_t size);

  const Device& device() const { return *device_; }
  void* memory() const { return block_.memory(); }
  size_t size() const { return size_; }

  // Both return when the copy is done.
  Status Write(size_t offset, const void* source, size_t size);
  Status Read(size_t offset, void* destination, size_t size);

 private:
  Status CheckRange(size_t offset, size_t size) const;
  Status CopyInStream(absl::FunctionRef<quern_error*(void* stream)> copy);

  const std::shared_ptr<const Device> device_;
  const Block block_;
  const size_t size_;
  os::ForkAwareMutex mutex_;
  PluginObject stream_ = {nullptr, nullptr};
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_MEMORY_H_
