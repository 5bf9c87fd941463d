#include "base/os/unwinding.h"

namespace quern::os {

void FunctionTableDeleter::operator()(void* /*table*/) const {}

StatusOr<FunctionTable> AddFunctionTable(const void* /*function*/, size_t /*size*/) {
  return FunctionTable();
}

}  // namespace quern::os
