#include <windows.h>

#include "base/error.h"
#include "base/os/unwinding.h"

namespace quern::os {

void FunctionTableDeleter::operator()(void* table) const {
  const std::unique_ptr<RUNTIME_FUNCTION> entry(static_cast<RUNTIME_FUNCTION*>(table));
  RtlDeleteFunctionTable(entry.get());
}

StatusOr<FunctionTable> AddFunctionTable(const void* function, size_t size) {
  auto entry = std::make_unique<RUNTIME_FUNCTION>();
  entry->EndAddress = entry->UnwindData = size;
  if (!RtlAddFunctionTable(entry.get(), 1, reinterpret_cast<DWORD64>(function))) {
    return Error(QUERN_OUT_OF_MEMORY, "cannot register a kernel for unwinding");
  }
  return FunctionTable(entry.release());
}

}  // namespace quern::os
