// Memory for packed weights.
//
// The system gives huge pages only to allocations of 2 MB or more, and most layers' weights are
// smaller. Yet a run reads each once, from start to end, and in a virtual machine on Zen 4 that
// goes half as fast through pages of 4 KB. So layers share chunks, each of which lasts as long as
// any of its pieces.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_WEIGHT_ARENA_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_WEIGHT_ARENA_H_

#include <cstddef>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/host.h"

namespace quern::cpu_jit {

// Safe to use from several threads at once.
class WeightArena {
 public:
  using Piece = std::shared_ptr<std::byte>;

  // 64-byte aligned.
  StatusOr<Piece> Allocate(Host host, size_t size);

 private:
  std::mutex mutex_;
  size_t unshared_ = 0;  // The bytes of the first pieces, which are not in a chunk.
  std::weak_ptr<std::byte[]> chunk_;
  size_t size_ = 0, used_ = 0;  // Of that.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_WEIGHT_ARENA_H_
