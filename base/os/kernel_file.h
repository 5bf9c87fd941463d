// Linux's files under /proc and /sys, whose size is known only once they are read.

#ifndef QUERN_BASE_OS_KERNEL_FILE_H_
#define QUERN_BASE_OS_KERNEL_FILE_H_

#include <string>

namespace quern::os {

// Its text, less the final newline; empty if it cannot be read. A std::ifstream would link
// 500 KB of locales into the library.
std::string ReadKernelFile(const std::string& path);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_KERNEL_FILE_H_
