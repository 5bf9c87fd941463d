// The child of a fork must not reach the drivers that its parent started.

#include <unistd.h>

#include <optional>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

class Fork : public MockTest {
 protected:
  void ExpectInChild(const std::function<void()>& checks) {
    GTEST_FLAG_SET(death_test_style, "fast");
    const auto child = [&] {
      alarm(20);
      const int references = mock_.LiveReferences();
      checks();
      _exit(HasFailure() || mock_.LiveReferences() != references);
    };
    EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), "");
  }

  static void ExpectRefusal(const std::function<void()>& action) {
    EXPECT_THAT(Failure(QUERN_FAILED_PRECONDITION, action), HasSubstr("forked"));
  }
};

TEST_F(Fork, AfterListingDevicesOnlyTheCpuIsLeft) {
  quern_devices* devices = nullptr;
  Check(quern_devices_list(With().get(), &devices));
  quern_devices_release(devices);
  ExpectInChild([&] {
    for (const char* target : {"opencl", "clvk"})
      ExpectRefusal([&] { Open({{"target", target}}); });
    const Engine engine = Open({{"target", "auto"}});
    EXPECT_STREQ(engine.device().target, "cpu");
    EXPECT_TRUE(IsRight(RunNetwork(engine)));
  });
  EXPECT_TRUE(IsRight(RunNetwork(Open())));
}

TEST_F(Fork, InheritedObjectsFailAndAreNotReleased) {
  std::optional<Engine> engine = Open();
  std::optional<Instance> instance(Program(*engine, Network()));
  EXPECT_TRUE(IsRight(RunOn(*instance)));
  const quern_opencl* cl = OpenClOf(*engine);
  ExpectInChild([&] {
    ExpectRefusal([&] { RunOn(*instance); });
    ExpectRefusal([&] { RunNetwork(*engine); });
    ExpectRefusal([&] { Check(cl->functions->finish(cl)); });
    cl->functions->clear_programs(cl);
    instance.reset();
    engine.reset();
  });
  EXPECT_TRUE(IsRight(RunOn(*instance)));
}

}  // namespace
}  // namespace quern::testing
