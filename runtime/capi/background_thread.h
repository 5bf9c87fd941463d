// A thread that does one job at a time for its owner. A job may post the next, wait, which has
// that one done at once, and even destroy the owner.

#ifndef QUERN_RUNTIME_CAPI_BACKGROUND_THREAD_H_
#define QUERN_RUNTIME_CAPI_BACKGROUND_THREAD_H_

#include <functional>
#include <memory>

namespace quern {

class BackgroundThread {
 public:
  BackgroundThread() = default;
  BackgroundThread(const BackgroundThread&) = delete;
  ~BackgroundThread();

  // At most one job may be waiting its turn. It must not throw.
  void Post(std::function<void()> job);

  // Returns when no job is left.
  void Wait();

 private:
  struct State;

  bool HasThread() const;

  std::shared_ptr<State> state_;  // Started by the first job.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_CAPI_BACKGROUND_THREAD_H_
