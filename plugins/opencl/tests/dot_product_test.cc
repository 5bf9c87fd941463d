// Products of bytes on a driver with Arm's dot product, whose functions the mock defines.

#include <algorithm>
#include <cstdint>
#include <random>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

// As revision 3 of cl_arm_integer_dot_product describes them.
constexpr char kDot[] = R"(
#define cl_arm_integer_dot_product_int8 1
uint arm_dot(uchar4 a, uchar4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
)";
constexpr char kAccumulatingDot[] = R"(
#define cl_arm_integer_dot_product_accumulate_int8 1
uint arm_dot_acc(uchar4 a, uchar4 b, uint sum) { return sum + arm_dot(a, b); }
)";

MockPlatform Mali(std::string built_ins) {
  return {.added_extensions = {"cl_arm_integer_dot_product_int8"},
          .hidden_extensions = {"cl_khr_integer_dot_product"},
          .vendor_id = 0x13b5,
          .built_ins = std::move(built_ins)};
}

class ArmDotProduct : public MockTest {
 protected:
  ArmDotProduct() { base_["fallback"] = "false"; }

  int64_t Draw(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  template <typename Byte>
  std::vector<Byte> Bytes(int64_t count) {
    std::vector<Byte> bytes(count);
    for (Byte& byte : bytes) byte = static_cast<Byte>(random_());
    return bytes;
  }

  // Of a padded ConvInteger of a random shape.
  void ExpectExactSums(const Engine& engine, bool weights_have_zero_point) {
    const int64_t channels = Draw(17, 50), outputs = Draw(9, 40);
    const int64_t height = Draw(3, 9), width = Draw(3, 9);
    std::vector x = Bytes<uint8_t>(channels * height * width), x_zero = Bytes<uint8_t>(1);
    std::vector w = Bytes<int8_t>(outputs * channels * 9), w_zero = Bytes<int8_t>(1);
    const Extents shape = {1, channels, height, width};
    Builder b;
    std::vector inputs = {b.Input("x", QUERN_UINT8, shape),
                          b.Constant({w, {outputs, channels, 3, 3}}), b.Constant({x_zero, {}})};
    if (weights_have_zero_point) inputs.push_back(b.Constant({w_zero, {}}));
    b.Output("y", b.Op("ConvInteger", inputs, "pads=[1,1,1,1]"));
    const Graph graph = b.Finish();
    const auto sums_on = [&](const Engine& target) {
      Instance instance(Program(target, graph));
      instance.SetInput("x", {x, shape});
      instance.Run();
      const std::span<const int32_t> y = instance.Output().elements<const int32_t>();
      return std::vector(y.begin(), y.end());
    };
    EXPECT_EQ(sums_on(engine), sums_on(Engine({{"target", "reference"}})));
  }

  // The probe is one of them.
  int64_t BuildsWithIt() const {
    return std::ranges::count_if(mock_.Calls("clBuildProgram"), [](const MockCall& call) {
      return call.text.find("ARM_DOT_PRODUCT") != std::string::npos;
    });
  }

  std::mt19937 random_;
};

TEST_F(ArmDotProduct, GivesExactSums) {
  for (const bool accumulates : {false, true}) {
    mock_.Reset({Mali(std::string(kDot) + (accumulates ? kAccumulatingDot : ""))});
    ExpectExactSums(Open(), /*weights_have_zero_point=*/accumulates);
    EXPECT_THAT(Log(), HasSubstr("using Arm's dot product"));
    EXPECT_EQ(BuildsWithIt(), 2);
  }
}

TEST_F(ArmDotProduct, IsLeftAloneIfItIsWrongOrMissing) {
  MockPlatform wrong = Mali(std::string(kDot) + kAccumulatingDot);
  wrong.miscompilation = {"sum + arm_dot(a, b)", "sum + arm_dot(a, b & (uchar)127)"};
  for (const MockPlatform& platform : {wrong, Mali("")}) {
    mock_.Reset({platform});
    ExpectExactSums(Open(), /*weights_have_zero_point=*/false);
    EXPECT_THAT(Log(), HasSubstr("doing without Arm's dot product"));
    EXPECT_EQ(BuildsWithIt(), 1);
  }
}

}  // namespace
}  // namespace quern::testing
