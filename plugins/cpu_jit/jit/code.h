// Machine code in pages of its own, which are never writable and executable at once.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/error.h"

namespace quern::cpu_jit {

class Code {
 public:
  using Entry = void (*)(void* arguments);

  // The bytes hold no absolute address.
  static StatusOr<Code> Load(std::span<const uint8_t> bytes);

  Entry entry() const { return reinterpret_cast<Entry>(pages_.get()); }

 private:
  struct Unmap {
    void operator()(void* pages) const;
    size_t size;
  };

  Code(void* pages, size_t size) : pages_(pages, {size}) {}

  std::unique_ptr<void, Unmap> pages_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
