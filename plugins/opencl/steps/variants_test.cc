// The conformance suite checks the variants that a device gets by default, against the reference.
// These tests hold the others to the same results: those meant for GPUs and for matrix
// instructions, whatever device is here. Where it lacks the instructions, their stand-ins run.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "plugins/opencl/steps/kernel.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/test_device.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

TestDevice& TheDevice() {
  static auto* const device = new TestDevice(TestDevice::Open().value());
  return *device;
}

Target PlainTarget() {
  Target target = {.capabilities = TheDevice().capabilities()};
  target.capabilities.gpu = false;
  return target;
}

Target GpuTarget(Precision precision, bool matrix_instructions) {
  Target target = {.capabilities = TheDevice().capabilities(), .precision = precision};
  Capabilities& device = target.capabilities;
  device.gpu = true;
  device.compute_units = 16;
  device.local_memory_bytes = std::min<size_t>(device.local_memory_bytes, 48 << 10);
  device.matrix_instructions = matrix_instructions;
  if (device.ptx_architecture > 0 && !TheDevice().Builds(MatrixProbe()))
    device.ptx_architecture = 0;
  return target;
}

// Its numbers are -1, 0 and 1, so that sums are exact in any order and at any precision.
class Net {
 public:
  ValueId Input(const Shape& shape) {
    inputs_.push_back(Draw(Product(shape)));
    return graph_.inputs.emplace_back(graph_.AddValue({"", {Type::kFloat32, shape}, nullptr}));
  }

  ValueId Constant(const Shape& shape) {
    const std::vector<float> numbers = Draw(Product(shape));
    return graph_.AddValue(
        {"", {Type::kFloat32, shape}, MakeConstant(numbers.data(), 4 * numbers.size())});
  }

  // Of bool or of bits.
  ValueId Flags(Type type, const Shape& shape) {
    std::vector<std::byte> bytes(TensorType{type, shape}.bytes());
    const size_t row = DivideUp(shape.back(), 8);
    for (size_t i = 0; i < bytes.size(); ++i) {
      const int64_t bits =
          type == Type::kBool ? 1 : std::min<int64_t>(8, shape.back() - i % row * 8);
      bytes[i] = static_cast<std::byte>(random_() % (1 << bits));
    }
    return graph_.AddValue({"", {type, shape}, MakeConstant(bytes)});
  }

  ValueId Op(const char* op, const std::vector<ValueId>& inputs, const Shape& shape,
             const Attributes& attributes = {}, Type type = Type::kFloat32) {
    const ValueId output = graph_.AddValue({"", {type, shape}, nullptr});
    graph_.nodes.push_back({op, op, inputs, {output}, attributes});
    graph_.outputs = {output};
    return output;
  }

  // Of x [N, H, W, C], padded by `pad` on each side.
  ValueId Window(const char* op, const std::vector<ValueId>& inputs, int64_t channels, int64_t side,
                 int64_t stride, int64_t pad, Attributes attributes = {}) {
    Shape shape = graph_.shape(inputs[0]);
    for (const int axis : {1, 2}) shape[axis] = (shape[axis] + 2 * pad - side) / stride + 1;
    shape[3] = channels;
    attributes.Set("strides", Shape{stride, stride}).Set("dilations", Shape{1, 1});
    return Op(op, inputs, shape, attributes.Set("pads", Shape(4, pad)));
  }

  ValueId Conv(ValueId x, int64_t channels, int64_t side, int64_t stride, int64_t group = 1) {
    const ValueId weights = Constant({channels, graph_.shape(x)[3] / group, side, side});
    return Window(QUERN_OP_CONV, {x, weights}, channels, side, stride, side / 2,
                  {{"group", group}});
  }

  ValueId Binarize(ValueId x) {
    const Shape shape = graph_.shape(x);
    return Op(QUERN_OP_BINARIZE, {x, Constant({shape[3]}), Flags(Type::kBool, {shape[3]})}, shape,
              {{"inclusive", int64_t{0}}}, Type::kBits);
  }

  // Adds a bias and a residual, and clips at zero.
  ValueId Epilogue(ValueId x) {
    const Shape shape = graph_.shape(x);
    Shape thin(shape.size(), 1);
    thin.back() = shape.back();
    x = Op(QUERN_OP_ADD, {x, Constant(thin)}, shape);
    return Op(QUERN_OP_RELU, {Op(QUERN_OP_ADD, {x, Input(shape)}, shape)}, shape);
  }

  // Runs each variant of the steps of this implementation, and returns their names.
  std::set<std::string> CheckVariants(const Target& target, const std::string& implementation,
                                      float tolerance = 0) const {
    const Target plain = PlainTarget();
    const std::vector<Step> plain_steps = Lower(graph_, plain).value();
    const std::vector<float> expected = Run(plain_steps, plain_steps.back(), -1);
    EXPECT_GT(std::set(expected.begin(), expected.end()).size(), 1);

    std::set<std::string> names;
    const std::vector<Step> steps = Lower(graph_, target).value();
    for (const Step& step : steps) {
      for (int i = 0; step.implementation == implementation && i < std::ssize(step.variants); ++i) {
        SCOPED_TRACE(step.variants[i]);
        names.insert(step.variants[i]);
        ExpectClose(Run(steps, step, i), expected, tolerance);
      }
    }
    EXPECT_FALSE(names.empty());
    return names;
  }

 private:
  std::vector<float> Draw(int64_t count) {
    std::vector<float> numbers(count);
    for (float& number : numbers) number = static_cast<float>(random_() % 3) - 1;
    return numbers;
  }

  // The other steps run in their default way. Variant -1 is the last.
  std::vector<float> Run(const std::vector<Step>& steps, const Step& varied, int variant) const {
    std::vector<Launch> launches;
    for (const Step& step : steps) {
      const size_t count = step.variants.size();
      for (Launch& launch : step.launches(&step == &varied ? (count + variant) % count : 0)) {
        launches.push_back(std::move(launch));
      }
    }
    const StatusOr<std::vector<float>> output = TheDevice().Run(launches, inputs_);
    EXPECT_TRUE(output.ok()) << output.status();
    return output.value_or(std::vector<float>());
  }

  // `tolerance` is a fraction of the largest magnitude.
  static void ExpectClose(const std::vector<float>& actual, const std::vector<float>& expected,
                          float tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    float largest = 0;
    for (const float number : expected) largest = std::max(largest, std::fabs(number));
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_NEAR(actual[i], expected[i], tolerance * largest) << "at element " << i;
    }
  }

  std::mt19937 random_;
  Graph graph_;
  std::vector<std::vector<float>> inputs_;
};

bool AnyHas(const std::set<std::string>& names, const std::string& part) {
  return std::ranges::any_of(names, [&](const auto& name) { return name.find(part) != name.npos; });
}

Net StridedConv() {
  Net net;
  net.Epilogue(net.Conv(net.Input({2, 17, 15, 40}), 104, 3, 2));
  return net;
}

Net OneBitLayers() {
  Net net;
  const ValueId x = net.Input({1, 12, 11, 130});
  const ValueId sums =
      net.Window(QUERN_OP_BINARY_CONV,
                 {net.Binarize(x), net.Flags(Type::kBits, {75, 3, 3, 130}), net.Binarize(x)}, 75, 3,
                 1, 1, {{"pad_value", int64_t{0}}});
  net.Op(QUERN_OP_CAST, {net.Binarize(sums)}, {1, 12, 11, 75});
  return net;
}

TEST(Portable, Convolution) {
  EXPECT_TRUE(
      AnyHas(StridedConv().CheckVariants(GpuTarget(Precision::kF32, false), "conv"), "split"));
}

TEST(Portable, HalvesInMemory) {
  Net net;
  net.Epilogue(net.Conv(net.Conv(net.Input({1, 6, 5, 3}), 16, 3, 1), 5, 1, 1));
  net.CheckVariants(GpuTarget(Precision::kF16, false), "conv");
}

TEST(Portable, OneBit) {
  OneBitLayers().CheckVariants(GpuTarget(Precision::kF32, false), "binary_conv");
}

TEST(Portable, Winograd) {
  Net net;
  net.Epilogue(net.Conv(net.Input({2, 10, 7, 36}), 32, 3, 1));
  EXPECT_TRUE(
      AnyHas(net.CheckVariants(GpuTarget(Precision::kF32, false), "conv", 1e-5f), "winograd"));
}

TEST(Portable, DepthwiseStrips) {
  for (const int stride : {1, 2}) {
    Net net;
    net.Epilogue(net.Conv(net.Input({2, 5, 13, 12}), 12, 3, stride, 12));
    EXPECT_TRUE(
        AnyHas(net.CheckVariants(GpuTarget(Precision::kF32, false), "depthwise"), "strip4"));
  }
}

TEST(Portable, TeamsShareLines) {
  for (const Shape& shape : {Shape{5, 300, 1}, Shape{2, 77, 12}, Shape{3, 41, 3}}) {
    Net net;
    const ValueId x = net.Op(QUERN_OP_NORMALIZE, {net.Input(shape)}, shape,
                             {{"axes", Shape{1}}, {"epsilon", 1e-5f}, {"centered", int64_t{1}}});
    const Shape merged = {shape[0], shape[1] * shape[2]};
    net.Op(QUERN_OP_SOFTMAX, {net.Op(QUERN_OP_RESHAPE, {x}, merged)}, merged, {{"axes", Shape{1}}});
    net.CheckVariants(GpuTarget(Precision::kF32, false), "normalize", 1e-5f);
  }
}

TEST(Portable, Attention) {
  Net net;
  const Shape shape = {2, 37, 70};
  ValueId x = net.Op(QUERN_OP_MAT_MUL, {net.Input({2, 37, 12}), net.Input({1, 12, 70})}, shape);
  x = net.Op(QUERN_OP_ADD, {x, net.Input({2, 1, 70})}, shape);
  x = net.Op(QUERN_OP_SOFTMAX, {x}, shape, {{"axes", Shape{2}}});
  net.Op(QUERN_OP_MAT_MUL, {x, net.Input({2, 70, 38})}, {2, 37, 38});
  EXPECT_TRUE(
      AnyHas(net.CheckVariants(GpuTarget(Precision::kF32, false), "attention", 1e-5f), "fused"));
}

TEST(MatrixInstructions, Halves) {
  EXPECT_TRUE(
      AnyHas(StridedConv().CheckVariants(GpuTarget(Precision::kF16, true), "conv"), "join"));
}

TEST(MatrixInstructions, Tf32) {
  Net net;
  net.Epilogue(
      net.Op(QUERN_OP_MAT_MUL, {net.Input({2, 35, 50}), net.Input({2, 50, 27})}, {2, 35, 27}));
  net.CheckVariants(GpuTarget(Precision::kTf32, true), "gemm");
}

TEST(MatrixInstructions, OneBit) {
  OneBitLayers().CheckVariants(GpuTarget(Precision::kF32, true), "binary_conv");
}

TEST(Divisor, IsExactBelowTwoToThe31) {
  for (const uint32_t by : {1u, 2u, 3u, 7u, 49u, 641u, 65537u, (1u << 30) - 1, 1u << 30}) {
    const Divisor divisor(by);
    const uint32_t top = INT32_MAX;
    for (const uint64_t n : {0u, by - 1, by, top / by * by - 1, top / by * by, top}) {
      EXPECT_EQ(((n * divisor.multiplier >> 32) + n) >> divisor.shift, n / by) << n << " / " << by;
    }
  }
}

}  // namespace
}  // namespace quern::opencl
