// This process: its identity and its environment.

#ifndef QUERN_BASE_OS_PROCESS_H_
#define QUERN_BASE_OS_PROCESS_H_

#include <cstdint>
#include <string>

namespace quern::os {

// How many forks lie between this process and the one that loaded the library. Something that was
// made at another count is inherited, and its threads are gone. Costs one load, and no system call.
uint32_t ForkCount();

// Empty if it is not set, or if the process has privileges that its caller lacks, as with setuid.
std::string Environment(const char* name);

// Where the user's programs keep their caches. Empty for a user without a home.
std::string UserCacheFolder();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_PROCESS_H_
