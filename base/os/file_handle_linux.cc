#include <unistd.h>

#include "base/os/file_handle.h"

namespace quern::os {

FileHandle::~FileHandle() {
  if (is_open()) close(native_);
}

}  // namespace quern::os
