// What a command-line program needs of the system, and a library does not.

#ifndef QUERN_BASE_OS_PROGRAM_H_
#define QUERN_BASE_OS_PROGRAM_H_

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace quern::os {

// To be called first in main, with its arguments. Returns those as UTF-8. From then on std::cout
// and std::cerr take UTF-8, and give a file or a pipe the very bytes that they are given.
std::vector<std::string> StartProgram(int argc, const char* const* argv);

// As std::fopen, which on Windows does not take UTF-8. For pipes and devices as well as files.
std::FILE* OpenStream(const std::string& path, const char* mode);

// The most that this process has had in physical memory, in bytes.
int64_t PeakResidentBytes();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_PROGRAM_H_
