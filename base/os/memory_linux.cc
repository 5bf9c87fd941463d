#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <limits>
#include <new>
#include <system_error>

#include "base/error.h"
#include "base/os/memory.h"

namespace quern::os {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// Null on failure.
std::byte* MapZeros(size_t size, int flags) {
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return pages != MAP_FAILED ? static_cast<std::byte*>(pages) : nullptr;
}

}  // namespace

void* AllocateAligned(size_t size) {
  if (size < kHugePage) return operator new(size, std::align_val_t{kCacheLine}, std::nothrow);
  if (size > std::numeric_limits<int64_t>::max() / 2) return nullptr;

  // Maps a huge page too much, and trims both ends.
  const size_t page = getpagesize();
  const size_t length = (size + page - 1) / page * page;
  std::byte* mapping = MapZeros(length + kHugePage, 0);
  if (mapping == nullptr) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  std::byte* memory = mapping + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(memory + length, kHugePage - lead);
  madvise(memory, length, MADV_HUGEPAGE);
  return memory;
}

void FreeAligned(void* memory, size_t size) {
  if (size < kHugePage) {
    operator delete(memory, std::align_val_t{kCacheLine});
  } else {
    munmap(memory, size);
  }
}

void TrimHeap() { malloc_trim(0); }

void PageDeleter::operator()(void* pages) const { munmap(pages, size); }

StatusOr<Pages> MapSparse(size_t size) {
  Pages pages(MapZeros(size, MAP_NORESERVE), {size});
  if (pages == nullptr) return Error(QUERN_OUT_OF_MEMORY, "cannot map ", size, " bytes");
  madvise(pages.get(), size, MADV_NOHUGEPAGE);
  return pages;
}

StatusOr<Pages> MapExecutable(std::span<const uint8_t> code) {
  Pages pages(MapZeros(code.size(), MAP_POPULATE), {code.size()});
  if (pages == nullptr) return Error(QUERN_OUT_OF_MEMORY, "cannot map pages for a kernel");
  char* start = static_cast<char*>(pages.get());
  std::memcpy(start, code.data(), code.size());
  // For processors other than x86. It comes first, so that no core can fetch what was there before.
  __builtin___clear_cache(start, start + code.size());
  if (mprotect(start, code.size(), PROT_READ | PROT_EXEC) != 0) {
    return Error(QUERN_UNAVAILABLE, "this system does not let a process run code that it made: ",
                 std::generic_category().message(errno));
  }
  return pages;
}

}  // namespace quern::os
