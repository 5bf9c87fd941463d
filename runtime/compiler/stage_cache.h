// The stages that have been compiled of one program. Its instances share them.

#ifndef QUERN_RUNTIME_COMPILER_STAGE_CACHE_H_
#define QUERN_RUNTIME_COMPILER_STAGE_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/os/fork.h"
#include "runtime/compiler/compiler.h"
#include "runtime/compiler/recently_used.h"
#include "runtime/compiler/stage_key.h"

namespace quern {

enum class Fit {
  kAny,    // A stage that serves these shapes, and perhaps many others.
  kExact,  // One for these alone, whose memory never changes.
};

// Safe to use from several threads at once.
class StageCache {
 public:
  StageCache(Compiler compiler, size_t limit) : compiler_(std::move(compiler)), slots_(limit) {}

  // Of the stages that serve the inputs it takes the oldest, so that equal inputs keep giving equal
  // bits. It compiles one if there is none, which holds up only those who have the same inputs. A
  // failure is not kept, so after a cancellation the next of them compiles. `cancelled` may be
  // null.
  CompileResult Get(const std::shared_ptr<const Device>& device, const Routine& routine,
                    std::span<const Argument> inputs, Fit fit, const int32_t* cancelled);

  const Compiler& compiler() const { return compiler_; }

 private:
  struct Slot {
    Slot(StageKey key, Fit fit) : key(std::move(key)), fit(fit) {}

    const StageKey key;
    const Fit fit;
    os::ForkAwareMutex mutex;            // Held while the stage is compiled.
    std::shared_ptr<const Stage> stage;  // Written under both mutexes.
  };
  using Stages = std::vector<std::shared_ptr<const Stage>>;

  Stages FamilyOf(const StageKey& key);  // The last used first.
  void LimitConstants(const Stages& family);

  const Compiler compiler_;
  std::mutex mutex_;
  RecentlyUsed<Slot> slots_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STAGE_CACHE_H_
