#include "plugins/cpu_jit/jit/code.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace quern::cpu_jit {

StatusOr<Code> Code::Load(std::span<const uint8_t> bytes) {
  void* pages = mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) return Error(QUERN_OUT_OF_MEMORY, "cannot map pages for a kernel");
  Code code(pages, bytes.size());
  std::memcpy(pages, bytes.data(), bytes.size());
  if (mprotect(pages, bytes.size(), PROT_READ | PROT_EXEC) != 0) {
    return Error(QUERN_UNAVAILABLE, "this system does not let a process run code that it made: ",
                 std::generic_category().message(errno));
  }
  return code;
}

void Code::Unmap::operator()(void* pages) const { munmap(pages, size); }

}  // namespace quern::cpu_jit
