#include "plugins/cpu_jit/steps/lockstep.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>
#include <vector>

namespace quern::cpu_jit {
namespace {

constexpr int64_t kParts = 3, kPhases = 3000;

// Each part of a phase adds 1 to what its neighbour wrote in the phase before, in plain memory.
class Job {
 public:
  // The thread leaves once it has done a part of phase `last`.
  void Join(int64_t own_part, int64_t last = kPhases) {
    RunInLockstep(progress_, own_part, kPhases, [&](int64_t phase, int64_t part) {
      for (const int64_t count : counts_[phase % 2]) EXPECT_EQ(count, phase);
      counts_[1 - phase % 2][part] = counts_[phase % 2][(part + 1) % kParts] + 1;
      ++calls_[part];
      return phase < last;
    });
  }

  void ExpectEachDoneOnce() const {
    for (int64_t part = 0; part < kParts; ++part) {
      EXPECT_EQ(calls_[part], kPhases);
      EXPECT_EQ(counts_[kPhases % 2][part], kPhases);
    }
  }

 private:
  std::array<PartProgress, kParts> progress_;
  std::array<std::array<int64_t, kParts>, 2> counts_ = {};
  std::array<int64_t, kParts> calls_ = {};
};

TEST(Lockstep, OneThreadFinishesAloneAndLeavesNothingToLateOnes) {
  Job job;
  for (const int64_t part : {1, 0, 2}) {
    job.Join(part);
    job.ExpectEachDoneOnce();
  }
}

TEST(Lockstep, AThreadGoesOnWhereAnotherLeft) {
  Job job;
  job.Join(0, 10);
  job.Join(2, 20);
  job.Join(1);
  job.ExpectEachDoneOnce();
}

TEST(Lockstep, ThreadsSeeAllOfThePhaseBefore) {
  for (const int64_t last : {kPhases, kPhases / 2}) {
    Job job;
    {
      std::vector<std::jthread> others;
      for (int64_t part = 1; part < kParts; ++part) {
        others.emplace_back([&job, part, last] { job.Join(part, last); });
      }
      job.Join(0);
    }
    job.ExpectEachDoneOnce();
  }
}

}  // namespace
}  // namespace quern::cpu_jit
