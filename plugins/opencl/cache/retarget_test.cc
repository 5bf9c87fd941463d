#include "plugins/opencl/cache/retarget.h"

#include <gtest/gtest.h>

namespace quern::opencl {
namespace {

TEST(Retarget, ChangesTheTargetAndUncoversInstructions) {
  EXPECT_EQ(RetargetToSm90a(".version 9.0\n.target sm_90, texmode_independent\n"
                            "\t// begin inline asm\n\t// sm_90a: wgmma.fence.sync.aligned;\n")
                .value(),
            ".version 9.0\n.target sm_90a, texmode_independent\n"
            "\t// begin inline asm\n\twgmma.fence.sync.aligned;\n");
  EXPECT_EQ(
      RetargetToSm90a("\n.target sm_90\nexit; // unless sm_90a\n// sm_90a: a;\n// sm_90a: b;\n")
          .value(),
      "\n.target sm_90a\n\na;\nb;\n");
}

// A kernel without its instructions would run, and compute nothing.
TEST(Retarget, RefusesWhatItDoesNotKnow) {
  for (const char* binary :
       {"", "\177ELF // sm_90a: a;", "\n.target sm_90\nret;\n", "\n.target sm_100\n// sm_90a: a;",
        "\n.target sm_900\n// sm_90a: a;"}) {
    EXPECT_FALSE(RetargetToSm90a(binary).ok()) << binary;
  }
}

}  // namespace
}  // namespace quern::opencl
