#include <windows.h>

#include "base/os/faults.h"

namespace quern::os {
namespace {

const std::string* note = nullptr;

LONG WINAPI WriteNote(EXCEPTION_POINTERS* exception) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  if (code == EXCEPTION_ACCESS_VIOLATION || code == EXCEPTION_ILLEGAL_INSTRUCTION) {
    DWORD written = 0;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), note->data(), note->size(), &written, nullptr);
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

size_t PageSize() {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

Pages MapInaccessible(size_t size) {
  return Pages(VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_NOACCESS), {size});
}

bool Allow(std::span<char> pages, Access access) {
  if (pages.empty()) return true;
  const DWORD protection = access == Access::kRead ? PAGE_READONLY : PAGE_READWRITE;
  DWORD before = 0;
  return VirtualAlloc(pages.data(), pages.size(), MEM_COMMIT, protection) != nullptr &&
         VirtualProtect(pages.data(), pages.size(), protection, &before);
}

struct CrashNote::Handlers {
  void* own;
};

CrashNote::CrashNote(const std::string& text) : handlers_(std::make_unique<Handlers>()) {
  note = &text;
  handlers_->own = AddVectoredExceptionHandler(/*First=*/0, WriteNote);
}

CrashNote::~CrashNote() { RemoveVectoredExceptionHandler(handlers_->own); }

}  // namespace quern::os
