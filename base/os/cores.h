// Which of Linux's processors are worth a thread of their own.

#ifndef QUERN_BASE_OS_CORES_H_
#define QUERN_BASE_OS_CORES_H_

#include <span>
#include <string>

namespace quern::os {

// Hyperthreads count once, since they share one core's arithmetic. Slow cores do not count, since
// each layer would wait for them. What `root` does not describe counts as a fast core.
int CountFastCores(std::span<const int> cpus, const std::string& root = "/sys/devices/system/cpu");

}  // namespace quern::os

#endif  // QUERN_BASE_OS_CORES_H_
