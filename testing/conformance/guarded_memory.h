// Sanitizers cannot see into generated code, so its memory lies between pages that fault.

#ifndef QUERN_TESTING_CONFORMANCE_GUARDED_MEMORY_H_
#define QUERN_TESTING_CONFORMANCE_GUARDED_MEMORY_H_

#include <cstddef>
#include <span>

#include "base/os/memory.h"
#include "quern/quern.h"

namespace quern::conformance {

// Fills memory that has not been written. Four of them are a float that swamps any sum, and unlike
// NaN is never the right answer.
inline constexpr char kUnwritten = 0x7b;

class GuardedBlock {
 public:
  enum class Against { kStart, kEnd };

  // One side touches a guard page, as nearly as the alignment lets it.
  GuardedBlock(size_t size, size_t alignment, Against side, char fill = kUnwritten);
  GuardedBlock(const GuardedBlock&) = delete;
  GuardedBlock& operator=(const GuardedBlock&) = delete;
  // Fails the test if the slack around the block was written.
  ~GuardedBlock();

  std::span<char> bytes() const { return block_; }
  void MakeReadOnly();

 private:
  os::Pages mapping_;
  std::span<char> usable_;
  std::span<char> block_;
  char fill_;
};

// Has an engine keep its weights and scratchpads in guarded blocks that start full of NaN.
quern_callbacks GuardedAllocator();

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_GUARDED_MEMORY_H_
