#include <nlohmann/json.hpp>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

class Tuning : public PlatformTest {
 protected:
  Tuning() { mock_.Reset({{.device_type = CL_DEVICE_TYPE_CPU}}); }  // It has few variants.

  // Runs one small product, and says how.
  std::string Implementation(const OptionValues& values = {}) {
    std::vector<float> x = Noise(24 * 32), w = Noise(32 * 16, 2);
    Builder b;
    b.Output("y",
             b.Op("MatMul", {b.Input("x", QUERN_FLOAT32, {24, 32}), b.Constant({w, {32, 16}})}));
    Instance instance(Open(values), b);
    instance.SetInput("x", {x, {24, 32}});
    instance.Run();
    float last = 0;
    for (int k = 0; k < 32; ++k) last += x[23 * 32 + k] * w[k * 16 + 15];
    EXPECT_NEAR(instance.Output().elements<float>().back(), last, 1e-5);
    return instance.steps().at(0)->implementation;
  }

  const std::string file_ = folder_ + "/cache/cache.json";
};
QUERN_TEST_ON_BOTH_PLATFORMS(Tuning);

TEST_P(Tuning, RecordsWinnersThatLaterRunsUse) {
  WriteText(file_, R"({"version": 1, "devices": {"another device": {"layer": "variant"}}})");
  const std::string untuned = Implementation();
  size_t reports = 0;
  cancel_ = [&](std::string_view activity, size_t) {
    reports += activity == "tuning";
    return false;
  };
  const std::string tuned = Implementation({{"tune", "true"}});
  const std::string log = Log();
  EXPECT_GT(reports, 1);
  EXPECT_THAT(log, Not(HasSubstr("differ")));
  EXPECT_EQ(Implementation(), tuned);

  nlohmann::json root = nlohmann::json::parse(ReadText(file_));
  EXPECT_EQ(root["devices"]["another device"]["layer"], "variant");
  root["devices"].erase("another device");
  ASSERT_THAT(root["devices"], SizeIs(1));
  nlohmann::json& winner = root["devices"].front().front();
  EXPECT_THAT(tuned, ::testing::EndsWith(":" + winner.get<std::string>()));

  // The default may have won, so plant the last variant that was timed.
  const size_t end = log.rfind(" takes "), begin = log.rfind(" as ", end) + 4;
  winner = log.substr(begin, end - begin);
  WriteText(file_, root.dump());
  EXPECT_THAT(Implementation(),
              AllOf(Not(untuned), ::testing::EndsWith(winner.get<std::string>())));

  winner = "a variant of another version";
  WriteText(file_, root.dump());
  EXPECT_EQ(Implementation(), untuned);
}

TEST_P(Tuning, RejectsAVariantThatIsWrong) {
  // The default tile has these rows anyway. Smaller tiles are led to skip some.
  const OptionValues sabotage = {{"compiler_options", "-DA_ROWS=32"}};
  OptionValues tuning = sabotage;
  tuning.insert({"tune", "true"});
  EXPECT_EQ(Implementation(tuning), Implementation(sabotage));
  EXPECT_THAT(Log(), HasSubstr("its results differ from the default variant's"));
}

TEST_P(Tuning, AFileThatCannotBeParsedIsReportedAndKept) {
  WriteText(file_, "{\"version\": 1, \"devi");
  EXPECT_THAT(Failure(QUERN_BAD_FILE, [&] { Implementation({{"tune", "true"}}); }),
              HasSubstr(file_));
  Log();
  Implementation();
  EXPECT_THAT(Log(), HasSubstr(file_));
  EXPECT_EQ(ReadText(file_), "{\"version\": 1, \"devi");
}

TEST_P(Tuning, CanBeCancelled) {
  cancel_ = [](std::string_view, size_t) { return true; };
  Failure(QUERN_CANCELLED, [&] { Implementation({{"tune", "true"}}); });
}

}  // namespace
}  // namespace quern::testing
