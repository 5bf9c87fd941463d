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

namespace quern {

// Safe to use from several threads at once.
class StageCache {
 public:
  StageCache(Compiler compiler, size_t limit) : compiler_(std::move(compiler)), slots_(limit) {}

  // Compiles a stage that it lacks, which holds up only those who want the same one. A failure is
  // not kept, so after a cancellation the next of them compiles. `cancelled` may be null.
  CompileResult Get(const std::shared_ptr<const Device>& device, const Routine& routine,
                    std::span<const Argument> inputs, const int32_t* cancelled);

 private:
  struct Slot {
    os::ForkAwareMutex mutex;  // Held while the stage is compiled.
    std::shared_ptr<const Stage> stage;
  };

  const Compiler compiler_;
  std::mutex mutex_;
  RecentlyUsed<Slot> slots_;
};

// Appends all that a stage depends on of one input. `elements` are null unless it is deciding.
void AppendToKey(const TensorLayout& layout, const std::byte* elements, std::vector<int64_t>& key);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STAGE_CACHE_H_
