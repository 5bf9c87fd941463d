// Memory from the system: for data, and for generated code.

#ifndef QUERN_BASE_OS_MEMORY_H_
#define QUERN_BASE_OS_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/status.h"

namespace quern::os {

inline constexpr size_t kCacheLine = 64;

// Aligned to a cache line; null on failure. On Linux large blocks get huge pages, which saves page
// faults when a model loads and TLB misses when it runs. Windows keeps those for the privileged.
void* AllocateAligned(size_t size);
void FreeAligned(void* memory, size_t size);

// Gives the system back the pages of the C heap that hold nothing.
void TrimHeap();

struct PageDeleter {
  void operator()(void* pages) const;

  size_t size = 0;
};

// Whole pages of the address space.
using Pages = std::unique_ptr<void, PageDeleter>;

// Zeros, of which only the pages that are written take memory. `size` is at least 1.
StatusOr<Pages> MapSparse(size_t size);

// A copy of machine code, ready to be called. Its pages are never writable and executable at once.
StatusOr<Pages> MapExecutable(std::span<const uint8_t> code);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_MEMORY_H_
