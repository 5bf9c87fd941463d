#include "base/os/windows_api.h"
// psapi.h needs windows.h before it.
#include <fcntl.h>
#include <io.h>
#include <psapi.h>

#include <cstdlib>
#include <iostream>
#include <span>
#include <sstream>

#include "base/os/program.h"

// The C library's, which MinGW's headers leave out. It fills __wargv.
extern "C" __declspec(dllimport) int _configure_wide_argv(int mode);

namespace quern::os {
namespace {

constexpr int kWithoutWildcards = 1;

// A console takes UTF-16. Changing its code page instead would outlast the program.
class ConsoleBuffer : public std::stringbuf {
 public:
  explicit ConsoleBuffer(HANDLE console) : console_(console) {}

 private:
  int sync() override {
    const std::wstring text = Wide(view());
    str("");
    DWORD written = 0;
    return WriteConsoleW(console_, text.data(), text.size(), &written, nullptr) ? 0 : -1;
  }

  HANDLE console_;
};

void TakeUtf8(std::ostream& stream, std::FILE* file, DWORD which) {
  if (DWORD mode = 0; GetConsoleMode(GetStdHandle(which), &mode)) {
    stream.rdbuf(new ConsoleBuffer(GetStdHandle(which)));  // The stream is never destroyed either.
    stream << std::unitbuf;
  } else if (_fileno(file) >= 0) {
    _setmode(_fileno(file), _O_BINARY);
  }
}

}  // namespace

// main's own arguments are in the ANSI code page, which lacks most letters.
std::vector<std::string> StartProgram(int /*argc*/, const char* const* /*argv*/) {
  TakeUtf8(std::cout, stdout, STD_OUTPUT_HANDLE);
  TakeUtf8(std::cerr, stderr, STD_ERROR_HANDLE);
  if (_configure_wide_argv(kWithoutWildcards) != 0) throw std::bad_alloc();
  std::vector<std::string> arguments;
  for (const wchar_t* word : std::span(__wargv, __argc)) arguments.push_back(Utf8(word));
  return arguments;
}

std::FILE* OpenStream(const std::string& path, const char* mode) {
  return _wfopen(SystemPath(path).c_str(), Wide(mode).c_str());
}

int64_t PeakResidentBytes() {
  PROCESS_MEMORY_COUNTERS counters = {};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters));
  return counters.PeakWorkingSetSize;
}

}  // namespace quern::os
