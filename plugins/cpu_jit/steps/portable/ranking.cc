#include "plugins/cpu_jit/steps/portable/ranking.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "plugins/cpu_jit/steps/portable/loops.h"

namespace quern::cpu_jit {
namespace {

// Lists are padded to whole blocks with the lowest key, so that loops have no tails.
constexpr int64_t kBlock = 16;

// Up to here, comparing all pairs in vectors takes less time than clearing and adding up buckets.
constexpr int64_t kMostForCounting = 128;

template <typename Key>
constexpr Key kLowest = std::numeric_limits<Key>::min();

template <typename Key>
void PadToBlocks(Key* keys, int64_t count) {
  std::fill_n(keys + count, kBlock, kLowest<Key>);
}

// A key that at least `k` reach. There are whole blocks of groups, at least k of them.
template <typename Key>
Key ThresholdFor(const Key* keys, int64_t count, int64_t k, int64_t groups,
                 Key* __restrict maxima) {
  groups &= -kBlock;  // Tells the compiler so.
  Key low = std::numeric_limits<Key>::max(), high = kLowest<Key>;
  for (int64_t g = 0; g < groups; ++g) maxima[g] = keys[g];
  for (int64_t first = groups; first < count; first += groups) {
    const int64_t size = (std::min(groups, count - first) + kBlock - 1) & -kBlock;
    for (int64_t g = 0; g < size; ++g) maxima[g] = std::max(maxima[g], keys[first + g]);
  }
  for (int64_t g = 0; g < groups; ++g) {
    low = std::min(low, maxima[g]);
    high = std::max(high, maxima[g]);
  }
  // By bisection, until a closer one would spare little sorting.
  for (Key reach = groups; low < high && reach > k + k / 4 + 1;) {
    const Key middle = high - static_cast<Key>((Wrapping(high) - Wrapping(low)) / 2);
    Key above = 0;
    for (int64_t g = 0; g < groups; ++g) above += maxima[g] >= middle;
    const bool is_enough = above >= k;
    low = is_enough ? middle : low;
    high = is_enough ? high : middle - 1;
    reach = is_enough ? above : reach;
  }
  return low;
}

// Moves the keys that reach the threshold to the front, notes their places, and counts them.
template <typename Key>
int64_t Filter(Key* keys, int64_t count, Key threshold, int32_t* places) {
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    Key any = 0;
    for (int64_t i = 0; i < kBlock; ++i) any |= keys[first + i] >= threshold;
    if (any == 0) continue;
    for (int64_t i = first, end = std::min(first + kBlock, count); i < end; ++i) {
      places[found] = static_cast<int32_t>(i);
      found += keys[i] >= threshold;
    }
  }
  for (int64_t i = 0; i < found; ++i) keys[i] = keys[places[i]];
  return found;
}

template <typename Key>
void SortByCounting(const Key* keys, const int32_t* places, Key count, int32_t* __restrict sorted) {
  const Key padded = (count + kBlock - 1) & -kBlock;
  for (Key i = 0; i < count; ++i) {
    Key before = 0;
    for (Key j = 0; j < padded; ++j)
      before += (keys[j] > keys[i]) | ((keys[j] == keys[i]) & (j < i));
    sorted[before] = places[i];
  }
}

int64_t Room(int64_t count) { return RoundUp(count, kBlock) + kBlock; }

}  // namespace

template <typename Key>
int64_t Ranking<Key>::BytesFor(int64_t count) {
  return 2 * Room(count) * (sizeof(Key) + sizeof(int32_t));
}

template <typename Key>
Ranking<Key>::Ranking(std::byte* memory, int64_t count, const Machine& machine)
    : machine_(machine),
      count_(count),
      keys_(reinterpret_cast<Key*>(memory)),
      spare_keys_(keys_ + Room(count)),
      places_(reinterpret_cast<int32_t*>(spare_keys_ + Room(count))),
      spare_places_(places_ + Room(count)) {}

template <typename Key>
std::span<const int32_t> Ranking<Key>::Largest(int64_t k) {
  // More groups than are needed keep the loop over a long line's keys long.
  const int64_t groups = RoundUp(std::max(2 * k, std::min<int64_t>(count_ / 64, 128)), kBlock);
  if (2 * groups > count_) return AtLeast(kLowest<Key>).first(k);
  PadToBlocks(keys_, count_);
  const auto threshold_for = Vectorized<ThresholdFor<Key>>(machine_);
  return AtLeast(threshold_for(keys_, count_, k, groups, spare_keys_)).first(k);
}

template <typename Key>
std::span<const int32_t> Ranking<Key>::AtLeast(Key threshold) {
  PadToBlocks(keys_, count_);
  const int64_t found = Vectorized<Filter<Key>>(machine_)(keys_, count_, threshold, places_);
  Sort(found);
  return {places_, static_cast<size_t>(found)};
}

template <typename Key>
void Ranking<Key>::Sort(int64_t count) {
  if (count > kMostForCounting) return SortByBytes(count);
  PadToBlocks(keys_, count);
  Vectorized<SortByCounting<Key>>(machine_)(keys_, places_, static_cast<Key>(count), spare_places_);
  std::swap(places_, spare_places_);
}

// A radix sort, from the lowest byte on. A byte that all keys share takes no pass.
template <typename Key>
void Ranking<Key>::SortByBytes(int64_t count) {
  Key differences = 0;
  for (int64_t i = 0; i < count; ++i) differences |= keys_[i] ^ keys_[0];
  for (size_t shift = 0; shift < 8 * sizeof(Key); shift += 8) {
    if ((differences >> shift & 0xFF) == 0) continue;
    // The largest key becomes the smallest unsigned number.
    const auto bucket = [shift](Key key) {
      return Wrapping(key ^ std::numeric_limits<Key>::max()) >> shift & 0xFF;
    };
    uint32_t next[256] = {};
    for (int64_t i = 0; i < count; ++i) ++next[bucket(keys_[i])];
    std::exclusive_scan(next, next + 256, next, 0U);
    for (int64_t i = 0; i < count; ++i) {
      const Key key = keys_[i];
      const uint32_t to = next[bucket(key)]++;
      spare_keys_[to] = key;
      spare_places_[to] = places_[i];
    }
    std::swap(keys_, spare_keys_);
    std::swap(places_, spare_places_);
  }
}

template class Ranking<int32_t>;
template class Ranking<int64_t>;

}  // namespace quern::cpu_jit
