#include "plugins/cpu_jit/steps/weight_arena.h"

#include <algorithm>
#include <utility>

#include "base/ir/tensor.h"

namespace quern::cpu_jit {
namespace {

constexpr size_t kHugePage = 2 << 20;

// A smaller piece is not worth the risk that it alone keeps a chunk alive, and a larger one is
// mostly in huge pages of its own.
constexpr size_t kSmallest = 32 << 10, kLargest = 2 * kHugePage;

// What is left at a chunk's end is less than a piece, and so at most an eighth.
constexpr size_t kPiecesInChunk = 8;

}  // namespace

StatusOr<WeightArena::Piece> WeightArena::Allocate(Host host, size_t size) {
  const std::lock_guard lock(mutex_);
  bool shares = size >= kSmallest && size <= kLargest;

  // A model of less than a huge page does not pay for one.
  if (shares && unshared_ + size <= kHugePage) {
    unshared_ += size;
    shares = false;
  }
  std::shared_ptr<std::byte[]> memory = shares ? chunk_.lock() : nullptr;
  if (!shares) {
    QUERN_ASSIGN(memory, host.Allocate(size));
    return Piece(memory, memory.get());
  }
  if (memory == nullptr || used_ + size > size_) {
    const size_t wanted = RoundUp(std::max(kPiecesInChunk * size, 2 * kHugePage), kHugePage);
    QUERN_ASSIGN(memory, host.Allocate(wanted));
    chunk_ = memory;
    size_ = wanted;
    used_ = 0;
  }
  return Piece(memory, memory.get() + std::exchange(used_, used_ + RoundUp(size, 64)));
}

}  // namespace quern::cpu_jit
