// A parallel-for for work as short as ten microseconds.
//
// The caller takes part. Task i goes to thread i when it can, so that a thread finds the rows that
// it wrote for the last layer in its own cache; but the caller takes an unclaimed task rather than
// wait for a thread to wake. Workers spin for a moment between jobs, and then sleep until a job has
// a task for them.

#ifndef QUERN_RUNTIME_ENGINE_THREAD_POOL_H_
#define QUERN_RUNTIME_ENGINE_THREAD_POOL_H_

#include <atomic>
#include <cstddef>

namespace quern {

class ThreadPool {
 public:
  using Task = void (*)(void* argument, size_t index);

  // `threads` counts the caller. The others start with the first job, and again after a fork.
  explicit ThreadPool(size_t threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ~ThreadPool();

  // Safe from any thread, and from a task. Concurrent callers share the workers.
  void ParallelFor(size_t count, Task task, void* argument) noexcept;

 private:
  class Workers;

  Workers* WorkersOfThisProcess() noexcept;

  const size_t threads_;
  std::atomic<Workers*> workers_ = nullptr;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_THREAD_POOL_H_
