// Machine code in pages of its own, which are never writable and executable at once.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_

#include <cstdint>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/os/memory.h"

namespace quern::cpu_jit {

class Code {
 public:
  using Entry = void (*)(void* arguments);

  // The bytes hold no absolute address.
  static StatusOr<Code> Load(std::span<const uint8_t> bytes) {
    QUERN_ASSIGN(os::Pages pages, os::MapExecutable(bytes));
    return Code(std::move(pages));
  }

  Entry entry() const { return reinterpret_cast<Entry>(pages_.get()); }

 private:
  explicit Code(os::Pages pages) : pages_(std::move(pages)) {}

  os::Pages pages_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
