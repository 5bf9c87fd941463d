#include "testing/conformance/guarded_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>

#include "base/os/faults.h"

namespace quern::conformance {
namespace {

size_t RoundUp(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

struct Allocations {
  std::mutex mutex;
  std::map<void*, std::unique_ptr<GuardedBlock>> blocks;
};

void* Allocate(void* context, size_t size, size_t alignment) {
  auto block = std::make_unique<GuardedBlock>(size, alignment, GuardedBlock::Against::kEnd, '\xff');
  auto& allocations = *static_cast<Allocations*>(context);
  const std::lock_guard lock(allocations.mutex);
  void* const memory = block->bytes().data();
  allocations.blocks[memory] = std::move(block);
  return memory;
}

void Deallocate(void* context, void* memory, size_t /*size*/) {
  auto& allocations = *static_cast<Allocations*>(context);
  const std::lock_guard lock(allocations.mutex);
  EXPECT_EQ(allocations.blocks.erase(memory), 1U) << "freed memory that was not allocated";
}

}  // namespace

GuardedBlock::GuardedBlock(size_t size, size_t alignment, Against side, char fill) : fill_(fill) {
  const size_t guard = std::max<size_t>(16 * os::PageSize(), alignment);
  const size_t usable = RoundUp(RoundUp(size, alignment), os::PageSize());
  const size_t mapped = usable + 3 * guard;
  mapping_ = os::MapInaccessible(mapped);
  if (mapping_ == nullptr) throw std::bad_alloc();

  const auto address = reinterpret_cast<uintptr_t>(mapping_.get());
  usable_ = {static_cast<char*>(mapping_.get()) + (RoundUp(address + guard, guard) - address),
             usable};
  if (!os::Allow(usable_, os::Access::kReadAndWrite)) throw std::bad_alloc();
  std::ranges::fill(usable_, fill);
  block_ = usable_.subspan(side == Against::kStart ? 0 : usable - RoundUp(size, alignment), size);
}

GuardedBlock::~GuardedBlock() {
  const auto untouched = [&](char byte) { return byte == fill_; };
  EXPECT_TRUE(std::all_of(usable_.data(), block_.data(), untouched))
      << "wrote before a block of " << block_.size() << " bytes";
  EXPECT_TRUE(
      std::all_of(block_.data() + block_.size(), usable_.data() + usable_.size(), untouched))
      << "wrote past a block of " << block_.size() << " bytes";
}

void GuardedBlock::MakeReadOnly() { EXPECT_TRUE(os::Allow(usable_, os::Access::kRead)); }

quern_callbacks GuardedAllocator() {
  static auto* const allocations = new Allocations;
  quern_callbacks callbacks = {};
  callbacks.context = allocations;
  callbacks.allocate = Allocate;
  callbacks.deallocate = Deallocate;
  return callbacks;
}

}  // namespace quern::conformance
