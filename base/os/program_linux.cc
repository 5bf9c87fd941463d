#include <fstream>

#include "base/os/program.h"

namespace quern::os {

std::vector<std::string> StartProgram(int argc, const char* const* argv) {
  return {argv, argv + argc};
}

std::FILE* OpenStream(const std::string& path, const char* mode) {
  return std::fopen(path.c_str(), mode);
}

// getrusage's figure starts from that of the process that started this one.
int64_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace quern::os
