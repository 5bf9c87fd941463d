#include "runtime/executor/scratchpad.h"

#include "runtime/executor/frame.h"

namespace quern {

void Scratchpad::Join() {
  const std::lock_guard lock(turn_);
  ++users_;
}

void Scratchpad::Leave() {
  if (turn_.abandoned()) return;
  const std::lock_guard lock(turn_);
  if (--users_ > 0) return;
  Free(kHostSide);
  Free(kDeviceSide);
}

void Scratchpad::Free(Side side) {
  blocks_[side].clear();
  if (side == SideOf(*device_)) size_ = 0;
}

Status Scratchpad::Grant(Side side, std::span<const size_t> sizes, Queue& queue,
                         std::vector<quern_region>& regions) {
  std::vector<Block>& blocks = blocks_[side];
  if (blocks.size() < sizes.size()) blocks.resize(sizes.size());
  regions.resize(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t before = blocks[i].size();
    const Status status = queue.Reserve(blocks[i], side, sizes[i]);
    if (blocks[i].size() != before && side == SideOf(*device_)) size_ += blocks[i].size() - before;
    QUERN_TRY(status);
    regions[i] = {blocks[i].memory(), 0};
  }
  return OkStatus();
}

Status CheckScratchpad(const TensorRef& memory, Side side) {
  if (memory.type.count() == 0) return OkStatus();
  if (memory.region.memory == nullptr || memory.side != side || !memory.strides.empty()) {
    return Error(QUERN_INVALID_ARGUMENT, "it must be dense, and lie on the engine's device");
  }
  const uintptr_t start =
      side == kHostSide ? reinterpret_cast<uintptr_t>(memory.host_address()) : memory.region.offset;
  if (start % QUERN_SCRATCHPAD_ALIGNMENT == 0) return OkStatus();
  return Error(QUERN_INVALID_ARGUMENT, "it is not aligned to ", QUERN_SCRATCHPAD_ALIGNMENT,
               " bytes");
}

size_t JoinedSize(Side side, std::span<const size_t> sizes) {
  size_t end = 0;
  for (const size_t size : sizes) end = RoundUp(end, ScratchAlignment(side)) + size;
  return end;
}

Status GrantFrom(const TensorRef& memory, std::span<const size_t> sizes,
                 std::vector<quern_region>& regions) {
  if (const size_t needed = JoinedSize(memory.side, sizes); memory.type.bytes() < needed) {
    return Error(QUERN_INVALID_ARGUMENT, "the scratchpad has ", memory.type.bytes(),
                 " bytes, but these inputs need ", needed);
  }
  regions.clear();
  size_t offset = 0;
  for (const size_t size : sizes) {
    regions.push_back({memory.region.memory, memory.region.offset + offset});
    offset += RoundUp(size, ScratchAlignment(memory.side));
  }
  return OkStatus();
}

}  // namespace quern
