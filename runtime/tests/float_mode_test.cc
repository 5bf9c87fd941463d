#include <cstdint>

#include "runtime/tests/float_register.h"
#include "runtime/tests/harness.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

const Ints kShape = {1, 3, 64, 64};

TEST(Host, KeepsItsFloatingPointModeWhichChangesNoResult) {
  const uint64_t usual = FloatRegister(), strange = StrangeFloatMode();
  const Floats x = Random(kShape);
  const Graph graph = Network();
  for (const char* target : {"cpu", "reference"}) {
    const auto run = [&] {
      Instance instance(Program(Engine(OptionsFor(target, {{"threads", "2"}})), graph));
      return Apply(instance, x, kShape);
    };
    SetFloatRegister(strange);
    const Floats y = run();
    const uint64_t afterwards = FloatRegister();
    SetFloatRegister(usual);
    EXPECT_EQ(afterwards, strange);
    EXPECT_EQ(y, run());
  }
}

}  // namespace
}  // namespace quern::test
