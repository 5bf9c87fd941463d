// The processor's floating-point mode, which an application may have changed.

#ifndef QUERN_BASE_OS_FLOAT_MODE_H_
#define QUERN_BASE_OS_FLOAT_MODE_H_

#include <cstdint>

namespace quern::os {

// Flushing is for speed, and is done only where denormals are slow: on x86.
enum class Denormals { kKeep, kFlushResults };

// While it lives, the thread rounds to nearest and traps nothing. Its own mode and exception flags
// then come back.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(Denormals denormals = Denormals::kKeep);
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode();

 private:
  const uint64_t saved_;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FLOAT_MODE_H_
