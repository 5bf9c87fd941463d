// Starting threads, and making them wait.

#ifndef QUERN_BASE_OS_THREAD_H_
#define QUERN_BASE_OS_THREAD_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace quern::os {

// A thread named "quern", which leaves the process's signals to the application's threads.
std::thread StartThread(std::function<void()> body);

// Tells the processor that this is a spin loop.
void SpinPause();

// Sleeps if `word` holds `value`, until WakeAll(word). It may also return for no reason.
void WaitWhileEqual(std::atomic<uint32_t>& word, uint32_t value);
void WakeAll(std::atomic<uint32_t>& word);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_THREAD_H_
