// Machine code in pages of its own, which are never writable and executable at once.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/os/memory.h"
#include "base/os/unwinding.h"

namespace quern::cpu_jit {

// One function, and then its data. It holds no absolute address.
struct MachineCode {
  std::vector<uint8_t> bytes;
  std::optional<size_t> unwind_info_at = {};  // With Microsoft's calling convention.
};

class Code {
 public:
  using Entry = void (*)(void* arguments);

  static StatusOr<Code> Load(const MachineCode& machine_code) {
    Code code;
    QUERN_ASSIGN(code.pages_, os::MapExecutable(machine_code.bytes));
    if (const std::optional<size_t> at = machine_code.unwind_info_at) {
      QUERN_ASSIGN(code.function_table_, os::AddFunctionTable(code.pages_.get(), *at));
    }
    return code;
  }

  Code(Code&&) = default;

  Entry entry() const { return reinterpret_cast<Entry>(pages_.get()); }

 private:
  Code() = default;

  os::Pages pages_;
  os::FunctionTable function_table_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_CODE_H_
