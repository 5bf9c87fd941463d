// Lets the system unwind the stack through generated code. Without that, Windows finds none of the
// application's handlers for a fault in it, and debuggers and profilers lose their way.

#ifndef QUERN_BASE_OS_UNWINDING_H_
#define QUERN_BASE_OS_UNWINDING_H_

#include <cstddef>
#include <memory>

#include "base/status.h"

namespace quern::os {

struct FunctionTableDeleter {
  void operator()(void* table) const;
};

// It must go before the code does.
using FunctionTable = std::unique_ptr<void, FunctionTableDeleter>;

// For a function of `size` bytes, which its UNWIND_INFO follows. Linux needs none, as its tools
// follow frame pointers.
StatusOr<FunctionTable> AddFunctionTable(const void* function, size_t size);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_UNWINDING_H_
