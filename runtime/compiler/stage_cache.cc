#include "runtime/compiler/stage_cache.h"

#include <cstring>

#include "runtime/cancellation.h"

namespace quern {

CompileResult StageCache::Get(const std::shared_ptr<const Device>& device, const Routine& routine,
                              std::span<const Argument> inputs, const int32_t* cancelled) {
  std::vector<int64_t> key = {reinterpret_cast<intptr_t>(device.get()), routine.serial};
  for (const Argument& input : inputs) AppendToKey(input, input.elements, key);

  // What is evicted lives until the new stage is compiled, which finds its packed weights.
  std::shared_ptr<Slot> slot, evicted;
  {
    const os::BriefLock lock(mutex_);
    slot = slots_.Find(key);
    // The child of a fork lacks the thread that was compiling, and starts again.
    if (slot == nullptr || slot->mutex.abandoned()) {
      slots_.Insert(key, slot = std::make_shared<Slot>());
    }
    evicted = slots_.Evict();
  }
  std::unique_lock lock(slot->mutex, std::defer_lock);
  if (Status status = LockUnlessCancelled(lock, cancelled); !status.ok()) return {status};
  if (slot->stage != nullptr) return {slot->stage};
  const CancellationScope scope(cancelled);
  CompileResult result = compiler_.Compile(device, routine, inputs);
  if (result.stage.ok()) slot->stage = *result.stage;
  return result;
}

void AppendToKey(const TensorLayout& layout, const std::byte* elements, std::vector<int64_t>& key) {
  const auto& [type, strides] = layout;
  key.push_back(static_cast<int64_t>(type.element) << 16 | type.rank() << 8 | strides.size());
  for (const int64_t extent : type.shape) key.push_back(extent);
  for (const int64_t stride : strides) key.push_back(stride);
  if (elements == nullptr || type.count() == 0) return;
  const size_t end = key.size();
  key.resize(end + DivideUp(type.bytes(), sizeof(int64_t)));
  std::memcpy(&key[end], elements, type.bytes());
}

}  // namespace quern
