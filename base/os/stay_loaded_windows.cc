// Keeps the DLL that links this in the process for good, as `-z nodelete` does on Linux.

#include <windows.h>

namespace quern::os {
namespace {

[[gnu::constructor]] void StayLoaded() {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&StayLoaded), &self);
}

}  // namespace
}  // namespace quern::os
