#include <malloc.h>

#include <cstring>
#include <new>

#include "base/error.h"
#include "base/os/memory.h"
#include "base/os/windows_api.h"

namespace quern::os {
namespace {

// From this size on, the heap would itself go to the system.
constexpr size_t kLargeBlock = size_t{1} << 20;

// Null on failure. They count against the commit limit at once, but take memory only when touched.
void* MapZeros(size_t size) {
  return VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

}  // namespace

void* AllocateAligned(size_t size) {
  if (size < kLargeBlock) return operator new(size, std::align_val_t{kCacheLine}, std::nothrow);
  return MapZeros(size);
}

void FreeAligned(void* memory, size_t size) {
  if (size < kLargeBlock) {
    operator delete(memory, std::align_val_t{kCacheLine});
  } else {
    VirtualFree(memory, 0, MEM_RELEASE);
  }
}

void TrimHeap() { _heapmin(); }

void PageDeleter::operator()(void* pages) const { VirtualFree(pages, 0, MEM_RELEASE); }

StatusOr<Pages> MapSparse(size_t size) {
  Pages pages(MapZeros(size), {size});
  if (pages == nullptr) return Error(QUERN_OUT_OF_MEMORY, "cannot map ", size, " bytes");
  return pages;
}

StatusOr<Pages> MapExecutable(std::span<const uint8_t> code) {
  Pages pages(MapZeros(code.size()), {code.size()});
  if (pages == nullptr) return Error(QUERN_OUT_OF_MEMORY, "cannot map pages for a kernel");
  std::memcpy(pages.get(), code.data(), code.size());
  if (DWORD before = 0; !VirtualProtect(pages.get(), code.size(), PAGE_EXECUTE_READ, &before)) {
    return Error(QUERN_UNAVAILABLE, "this system does not let a process run code that it made: ",
                 Reason(GetLastError()));
  }
  FlushInstructionCache(GetCurrentProcess(), pages.get(), code.size());
  return pages;
}

}  // namespace quern::os
