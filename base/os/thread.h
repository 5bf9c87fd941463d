// Starting threads, and making them wait.

#ifndef QUERN_BASE_OS_THREAD_H_
#define QUERN_BASE_OS_THREAD_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace quern::os {

// A thread that leaves the process's signals to the application's threads. It must be joined or
// detached, once.
class Thread {
 public:
  Thread() = default;

  // `name` is a literal, for debuggers. Throws std::system_error if no thread can start.
  explicit Thread(std::function<void()> body, const char* name = "quern");

  bool IsCurrent() const;

  // Returns once the body has ended, or will never begin. It is safe while a library is being
  // unloaded, when Windows lets no thread start or exit.
  void Join();

  void Detach();

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// Tells the processor that this is a spin loop.
void SpinPause();

// Sleeps if `word` holds `value`, until WakeAll(word). It may also return for no reason.
void WaitWhileEqual(std::atomic<uint32_t>& word, uint32_t value);
void WakeAll(std::atomic<uint32_t>& word);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_THREAD_H_
