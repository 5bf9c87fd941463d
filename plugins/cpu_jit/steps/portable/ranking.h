// Finds the places of a line's largest keys, in order. Equal keys keep theirs.
//
// Comparison sorts and heaps spend their time on mispredicted branches, so there are none here. To
// find k of n, the line is dealt into 2k or more groups. The k-th largest of their maxima is a
// threshold that at least k keys reach, and for keys in random order fewer than 2k. Those are then
// sorted: a few by counting the larger ones, and many by their bytes. Any line takes linear time.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_RANKING_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_RANKING_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

// `Key` is int32_t or int64_t. Each search starts from the line's keys, and overwrites them.
template <typename Key>
class Ranking {
 public:
  static int64_t BytesFor(int64_t count);

  // It borrows so much memory.
  Ranking(std::byte* memory, int64_t count, const Machine& machine);

  Key* keys() const { return keys_; }
  int32_t* places() const { return places_; }

  // `k` is from 1 to the count.
  std::span<const int32_t> Largest(int64_t k);
  std::span<const int32_t> AtLeast(Key threshold);

  // Sorts the first `count` places, as the caller has set them, by their keys.
  void Sort(int64_t count);

 private:
  void SortByBytes(int64_t count);

  const Machine& machine_;
  int64_t count_;
  Key *keys_, *spare_keys_;
  int32_t *places_, *spare_places_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_RANKING_H_
