// Ending work early. An instance has a flag, which any thread may set, and long work polls it.
//
// A run hands the flag down as an argument. A compilation keeps it in a thread-local, since it
// passes through plugins and back again, whose calls have no place for it.

#ifndef QUERN_RUNTIME_CANCELLATION_H_
#define QUERN_RUNTIME_CANCELLATION_H_

#include <cstdint>
#include <mutex>

#include "base/error.h"
#include "base/os/fork.h"

namespace quern {

// A null flag is never set.
inline bool IsSet(const int32_t* flag) {
  return flag != nullptr && __atomic_load_n(flag, __ATOMIC_RELAXED) != 0;
}

// While it lives, this thread compiles for the owner of that flag.
class CancellationScope {
 public:
  explicit CancellationScope(const int32_t* flag);
  CancellationScope(const CancellationScope&) = delete;
  ~CancellationScope();

  // Null outside of any scope.
  static const int32_t* Flag();

 private:
  const int32_t* const outer_;
};

// An error if the flag of this thread's scope is set.
Status CheckCancelled();

// Waits for a mutex, unless the flag is set first.
Status LockUnlessCancelled(std::unique_lock<os::ForkAwareMutex>& lock, const int32_t* flag);

}  // namespace quern

#endif  // QUERN_RUNTIME_CANCELLATION_H_
