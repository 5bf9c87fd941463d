#include "runtime/engine/memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace quern {

void Block::Release::operator()(void* memory) const {
  if (device == nullptr) return;
  if (side == kDeviceSide) return device->plugin().release_memory(device->backend(), memory);
  HostDeleter{device->host_table(), size}(static_cast<std::byte*>(memory));
}

StatusOr<Block> Block::Allocate(const Device& device, Side side, size_t size) {
  size = std::max<size_t>(size, 1);
  void* memory = nullptr;
  if (side == kDeviceSide) {
    QUERN_TRY(FromError(device.plugin().allocate(device.backend(), size, &memory)));
  } else {
    QUERN_ASSIGN(HostMemory allocated, device.host().Allocate(size));
    memory = allocated.release();
  }
  return Block(memory, {&device, side, size});
}

StatusOr<Block> Block::Wrap(const Device& device, void* native, size_t size) {
  if (device.on_host()) return Block(native, {nullptr, kHostSide, size});
  void* memory = nullptr;
  QUERN_TRY(FromError(device.plugin().wrap(device.backend(), native, size, &memory)));
  return Block(memory, {&device, kDeviceSide, size});
}

Buffer::Buffer(std::shared_ptr<const Device> device, Block block, size_t size)
    : device_(std::move(device)), block_(std::move(block)), size_(size) {}

Status Buffer::Write(size_t offset, const void* source, size_t size) {
  QUERN_TRY(CheckRange(offset, size));
  if (size == 0) return OkStatus();
  if (device_->on_host()) {
    std::memmove(static_cast<std::byte*>(memory()) + offset, source, size);
    return OkStatus();
  }
  return CopyInStream([&](void* stream) {
    return device_->plugin().write(stream, {memory(), offset}, source, size);
  });
}

Status Buffer::Read(size_t offset, void* destination, size_t size) {
  QUERN_TRY(CheckRange(offset, size));
  if (size == 0) return OkStatus();
  if (device_->on_host()) {
    std::memmove(destination, static_cast<std::byte*>(memory()) + offset, size);
    return OkStatus();
  }
  return CopyInStream([&](void* stream) {
    return device_->plugin().read(stream, {memory(), offset}, destination, size);
  });
}

Status Buffer::CheckRange(size_t offset, size_t size) const {
  if (offset <= size_ && size <= size_ - offset) return OkStatus();
  return Error(QUERN_OUT_OF_RANGE, size, " bytes at offset ", offset,
               " reach past the end of a buffer of ", size_);
}

Status Buffer::CopyInStream(absl::FunctionRef<quern_error*(void*)> copy) {
  const std::lock_guard lock(mutex_);
  if (stream_ == nullptr) {
    QUERN_ASSIGN(stream_, device_->CreateStream());
  }
  Status status = FromError(copy(stream_.get()));
  status.Update(FromError(device_->plugin().wait(stream_.get())));
  return status;
}

}  // namespace quern
