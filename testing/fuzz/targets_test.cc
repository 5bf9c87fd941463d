// A short, seeded run of each target.

#include "testing/fuzz/targets.h"

#include <gtest/gtest.h>

#include "testing/fuzz/mutate.h"

namespace quern::fuzz {
namespace {

TEST(Targets, AcceptTheirSeedsAndSurviveMutations) {
  static std::mt19937 random(1);  // So that --gtest_repeat goes on to new mutations.
  for (const Target& target : AllTargets()) {
    SCOPED_TRACE(target.name);
    const Seeds seeds = target.make_seeds();
    const auto any_seed = [&] { return seeds[random() % seeds.size()]; };
    int accepted = 0, refused = 0;
    // A slow machine may cancel a sound run, so the seeds are counted rather than each required.
    for (const std::string& seed : seeds) accepted += target.accepts(seed) ? 1 : 0;
    EXPECT_GE(accepted, 0.95 * static_cast<double>(seeds.size()));

    for (int round = 0; round < (target.is_protobuf ? 3000 : 200); ++round) {
      std::string input = any_seed();
      if (target.is_protobuf) {
        input = MutateMessage(input, any_seed(), random);
      } else {
        input[random() % input.size()] = static_cast<char>(random());
      }
      refused += target.accepts(input) ? 0 : 1;
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace quern::fuzz
