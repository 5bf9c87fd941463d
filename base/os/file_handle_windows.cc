#include <windows.h>

#include "base/os/file_handle.h"

namespace quern::os {

FileHandle::~FileHandle() {
  if (is_open()) CloseHandle(reinterpret_cast<HANDLE>(native_));
}

}  // namespace quern::os
