// Where one instance's random operators have got to.
//
// Each node has a generator of its own: a part of one sequence of 2^64 numbers, which begins at
// a hash of the node's `seed`, or else of the instance's seed and the node's name. So what a node
// draws depends only on how much it has drawn before, and not on plans, devices or other nodes.

#ifndef QUERN_RUNTIME_EXECUTOR_RANDOM_STATE_H_
#define QUERN_RUNTIME_EXECUTOR_RANDOM_STATE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <string_view>

#include "runtime/compiler/lower/random_draw.h"

namespace quern {

class RandomState {
 public:
  // If `seed` is empty, the instance has one of its own, and another in each child of a fork.
  explicit RandomState(std::string_view seed);

  // Makes ready for those draws, after which they allocate nothing.
  void Reserve(std::span<const RandomDraw> draws);

  // Returns the draw's first counter, and moves past its last.
  uint64_t Advance(const RandomDraw& draw, Variables variables);

  // Keeps, or takes back, all that has been drawn since the last commit.
  void Commit();
  void Rewind();

 private:
  struct Position {
    uint64_t current = 0, committed = 0;
  };

  void ChooseSeed();

  const bool repeats_;
  uint64_t seed_;
  uint32_t fork_count_ = 0;                      // Of the process that chose the seed.
  std::unique_ptr<std::random_device> entropy_;  // Slow to open, so only once it is needed.
  std::map<uint64_t, Position> positions_;       // By generator.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_RANDOM_STATE_H_
