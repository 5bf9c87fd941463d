#include "runtime/executor/queue.h"

#include <cstring>

#include "base/backend.h"

namespace quern {

Queue::Queue(std::shared_ptr<const Device> device, PluginObject stream)
    : device_(std::move(device)),
      stream_(std::move(stream)),
      memory_limit_(device_->host().IntOption("memory_limit")) {}

Status Queue::Wait() {
  busy_ = false;
  return FromError(device_->plugin().wait(stream()));
}

void Queue::Abandon() noexcept {
  quern_error* error = std::exchange(busy_, false) ? device_->plugin().wait(stream()) : nullptr;
  if (error != nullptr && error->release != nullptr) error->release(error);
}

Status Queue::Copy(Side to, quern_region destination, Side from, quern_region source, size_t size) {
  if (size == 0) return OkStatus();
  if (to == from) {
    std::memmove(HostAddress(destination), HostAddress(source), size);
    return OkStatus();
  }
  MarkBusy();
  const Plugin& plugin = device_->plugin();
  return FromError(to == kDeviceSide
                       ? plugin.write(stream(), destination, HostAddress(source), size)
                       : plugin.read(stream(), source, HostAddress(destination), size));
}

Status Queue::MayAllocate() const {
  if (!real_time_) return OkStatus();
  return Error(QUERN_FAILED_PRECONDITION,
               "a real-time run would have to compile or allocate; prepare the instance for these "
               "inputs first");
}

Status Queue::Grow(Block& block, Side side, size_t size) {
  QUERN_TRY(MayAllocate());
  if (size > memory_limit_) {
    return Error(QUERN_OUT_OF_MEMORY, "the run needs a block of ", size,
                 " bytes, but the option memory_limit is ", memory_limit_);
  }
  if (block.memory() != nullptr && side == kHostSide) QUERN_TRY(Drain());
  block = {};
  QUERN_ASSIGN(block, Block::Allocate(*device_, side, size));
  return OkStatus();
}

Status Queue::Fit(Result& result, const TensorType& type) {
  if (result.bound) return CheckBound(result.name, type, result.type);
  Block& storage = result.storage[result.side];
  // A result that has grown once is likely to again, as a decoder's cache does at each token.
  size_t size = type.bytes();
  if (size > storage.size() && storage.size() > 0) {
    size = std::max(size, std::min(size + size / 4, memory_limit_));
  }
  QUERN_TRY(Reserve(storage, result.side, size));
  result.type = type;
  result.strides.clear();
  result.room.reset();
  result.region = {storage.memory(), 0};
  return OkStatus();
}

Status Queue::Assign(Result& result, const TensorRef& source) {
  QUERN_TRY(Fit(result, source.type));
  result.sequence = source.sequence;
  QUERN_TRY(Drain());
  Status status = Copy(result.side, result.region, source.side, source.region, source.type.bytes());
  status.Update(Drain());
  return status;
}

}  // namespace quern
