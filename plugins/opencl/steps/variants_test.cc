// The conformance suite checks the variants that a device gets by default, against the reference.
// These tests hold the others to the same results: those meant for GPUs and for matrix
// instructions, whatever device is here. Where it lacks the instructions, their stand-ins run.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "base/ir/symbols.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/test_device.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

Target PlainTarget() {
  Target target = {.capabilities = TheDevice().capabilities()};
  target.capabilities.gpu = target.capabilities.dedicated_local_memory = false;
  target.capabilities.ptx_architecture = 0;
  return target;
}

// Its numbers are -1, 0 and 1, so that sums are exact in any order and at any precision.
class Net {
 public:
  // It is lowered for the `hints` of its free extents, and runs with the `actual` ones.
  explicit Net(const Shape& hints = {}, Shape actual = {})
      : symbols_(std::make_unique<Symbols>(hints)), actual_(std::move(actual)) {}

  Extent Free(size_t index) const { return symbols_->Given(index); }

  ValueId Input(const Extents& shape) {
    inputs_.push_back(Draw(Product(shape).At(Derive())));
    return graph_.inputs.emplace_back(graph_.AddValue({"", {Type::kFloat32, shape}, nullptr}));
  }

  ValueId Constant(const Shape& shape) {
    const std::vector<float> numbers = Draw(Product(shape));
    return graph_.AddValue(
        {"", {Type::kFloat32, shape}, MakeConstant(numbers.data(), 4 * numbers.size())});
  }

  ValueId Number(float number, size_t rank) {
    return graph_.AddValue({"", {Type::kFloat32, Shape(rank, 1)}, MakeConstant(&number, 4)});
  }

  // Of bool, bytes or bits.
  ValueId Flags(Type type, const Shape& shape) {
    std::vector<std::byte> bytes(TensorType{type, shape}.bytes());
    const size_t row = DivideUp(shape.back(), 8);
    for (size_t i = 0; i < bytes.size(); ++i) {
      const int64_t bits = type == Type::kBool ? 1
                           : IsByte(type)      ? 8
                                               : std::min<int64_t>(8, shape.back() - i % row * 8);
      bytes[i] = static_cast<std::byte>(random_() % (1 << bits));
    }
    return graph_.AddValue({"", {type, shape}, MakeConstant(bytes)});
  }

  // Signed numbers of so many bits, in int8.
  ValueId Levels(int bits, const Shape& shape) {
    std::vector<int8_t> levels(Product(shape));
    for (int8_t& level : levels) level = static_cast<int8_t>(random_()) >> (8 - bits);
    return graph_.AddValue({"", {Type::kInt8, shape}, MakeConstant(levels.data(), levels.size())});
  }

  ValueId Op(const char* op, const std::vector<ValueId>& inputs, const Extents& shape,
             const Attributes& attributes = {}, Type type = Type::kFloat32) {
    const ValueId output = graph_.AddValue({"", {type, shape}, nullptr});
    graph_.nodes.push_back({op, op, inputs, {output}, attributes});
    graph_.outputs = {output};
    return output;
  }

  // Of x [N, H, W, C]. The pads are top, left, bottom and right.
  ValueId Window(const char* op, const std::vector<ValueId>& inputs, int64_t channels, int64_t side,
                 int64_t stride, const Shape& pads, Attributes attributes = {}) {
    Extents shape = graph_.shape(inputs[0]);
    for (const int axis : {1, 2}) {
      shape[axis] = (shape[axis] + pads[axis - 1] + pads[axis + 1] - side) / stride + 1;
    }
    shape[3] = channels;
    attributes.Set("strides", Shape{stride, stride}).Set("dilations", Shape{1, 1});
    return Op(op, inputs, shape, attributes.Set("pads", pads));
  }

  ValueId Conv(ValueId x, int64_t channels, int64_t side, int64_t stride, int64_t group = 1,
               const Shape& pads = {}) {
    const ValueId weights = Constant({channels, graph_.shape(x)[3] / group, side, side});
    return Window(QUERN_OP_CONV, {x, weights}, channels, side, stride,
                  pads.empty() ? Shape(4, side / 2) : pads, {{"group", group}});
  }

  ValueId Binarize(ValueId x) {
    const Extents shape = graph_.shape(x);
    return Op(QUERN_OP_BINARIZE, {x, Constant({shape[3]}), Flags(Type::kBool, {shape[3]})}, shape,
              {{"inclusive", int64_t{0}}}, Type::kBits);
  }

  // Adds a bias and a residual, and clips at zero.
  ValueId Epilogue(ValueId x) {
    const Extents shape = graph_.shape(x);
    Shape thin(shape.size(), 1);
    thin.back() = shape.back();
    x = Op(QUERN_OP_ADD, {x, Constant(thin)}, shape);
    return Op(QUERN_OP_RELU, {Op(QUERN_OP_ADD, {x, Input(shape)}, shape)}, shape);
  }

  // The bytes that stand for `scale` times x.
  ValueId Quantize(ValueId x, float scale, float zero, Type type = Type::kUint8) {
    const Extents shape = graph_.shape(x);
    x = Op(QUERN_OP_MUL, {x, Number(scale, shape.size())}, shape);
    return Op(QUERN_OP_QUANTIZE, {x, Number(zero, shape.size())}, shape, {}, type);
  }

  // Passes sums of bytes through bytes again. The scale is a power of two, so ties occur, and are
  // the same in any arithmetic. Some results saturate.
  ValueId Requantize(ValueId x, float zero, Type type) {
    const Extents shape = graph_.shape(x);
    const ValueId bytes = Quantize(x, 0x1p-10f, zero, type);
    // This keeps the Cast out of the layer, which therefore stores bytes.
    const ValueId same = Op(QUERN_OP_CONCAT, {bytes}, shape, {{"axis", int64_t{0}}}, type);
    return Op(QUERN_OP_CAST, {same}, shape);
  }

  // Sets an element of the first input.
  void Spoil(size_t element, float value) { inputs_[0][element] = value; }

  // Of the constants that the steps read by default.
  int64_t ConstantBytes(const Target& target) const {
    std::map<std::string, int64_t> sizes;
    const std::vector<Step> steps = Lower(graph_, target).value();
    for (const Step& step : steps) {
      for (const Launch& launch : step.launches(0)) {
        for (const Argument& argument : launch.arguments) {
          const Storage* storage = StorageOf(argument);
          if (storage && !storage->key.empty()) sizes[storage->key] = storage->bytes;
        }
      }
    }
    int64_t bytes = 0;
    for (const auto& [key, size] : sizes) bytes += size;
    return bytes;
  }

  // Runs those variants of the steps of this implementation whose names match `pattern`.
  void CheckVariants(const Target& target, const std::string& implementation,
                     const std::string& pattern = "", float tolerance = 0) const {
    const Target plain = PlainTarget();
    const std::vector<Step> plain_steps = Lower(graph_, plain).value();
    const std::vector<float> expected = Run(plain_steps, plain_steps.back(), -1);
    std::set<float> distinct;
    std::ranges::copy_if(expected, std::inserter(distinct, distinct.end()),
                         [](float number) { return std::isfinite(number); });
    EXPECT_GT(distinct.size(), 1);

    int checked = 0;
    const std::vector<Step> steps = Lower(graph_, target).value();
    for (const Step& step : steps) {
      for (int i = 0; step.implementation == implementation && i < std::ssize(step.variants); ++i) {
        if (!::testing::Value(step.variants[i], ::testing::ContainsRegex("^" + pattern))) continue;
        SCOPED_TRACE(step.variants[i]);
        ExpectClose(Run(steps, step, i), expected, tolerance);
        ++checked;
      }
    }
    EXPECT_GT(checked, 0) << "no variant matches " << pattern;
  }

 private:
  std::vector<float> Draw(int64_t count) {
    std::vector<float> numbers(count);
    for (float& number : numbers) number = static_cast<float>(random_() % 3) - 1;
    return numbers;
  }

  Symbols::Values Derive() const {
    Symbols::Values variables;
    const char* const node = symbols_->Derive(actual_.data(), variables);
    EXPECT_EQ(node, nullptr) << node << " needs other extents";
    return variables;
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
    const StatusOr<std::vector<float>> output = TheDevice().Run(launches, inputs_, Derive());
    EXPECT_TRUE(output.ok()) << output.status();
    return output.value_or(std::vector<float>());
  }

  // `tolerance` is a fraction of the largest ordinary result, or of one that a bad pixel spoils.
  static void ExpectClose(const std::vector<float>& actual, const std::vector<float>& expected,
                          float tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    float largest = 0;
    for (const float number : expected) {
      if (std::fabs(number) < 1000) largest = std::max(largest, std::fabs(number));
    }
    for (size_t i = 0; i < actual.size(); ++i) {
      const float error = tolerance * std::fmax(largest, std::fabs(expected[i]));
      ASSERT_THAT(actual[i],
                  ::testing::NanSensitiveFloatNear(expected[i], std::isfinite(error) ? error : 0))
          << "at element " << i;
    }
  }

  std::unique_ptr<Symbols> symbols_;
  Shape actual_;
  std::mt19937 random_;
  Graph graph_;
  std::vector<std::vector<float>> inputs_;
};

// A real GPU compiles quickly, and tries every variant that a case has.
std::string Some(const std::string& pattern) {
  return TheDevice().capabilities().gpu ? "" : pattern;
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
                 1, {1, 1, 1, 1}, {{"pad_value", int64_t{0}}});
  net.Op(QUERN_OP_CAST, {net.Binarize(sums)}, {1, 12, 11, 75});
  return net;
}

// With zero points on both sides.
Net IntegerConv() {
  Net net;
  const Shape shape = {2, 9, 7, 70};
  const ValueId x =
      net.Op(QUERN_OP_QUANTIZE, {net.Input(shape), net.Number(200, 4)}, shape, {}, Type::kUint8);
  const ValueId weights = net.Flags(Type::kInt8, {75, 70, 3, 3});
  net.Epilogue(net.Window(QUERN_OP_INTEGER_CONV,
                          {x, weights, net.Number(131, 1), net.Flags(Type::kInt8, {75})}, 75, 3, 2,
                          {1, 1, 1, 1}));
  return net;
}

// Without weights' zero points, and with bytes for results.
Net QuantisedConv(const Shape& image, int64_t outputs, int64_t side, int64_t stride, float zero,
                  Type result = Type::kUint8) {
  Net net;
  const ValueId x = net.Quantize(net.Input(image), 90, zero);
  const ValueId weights = net.Flags(Type::kInt8, {outputs, image[3], side, side});
  net.Requantize(net.Window(QUERN_OP_INTEGER_CONV, {x, weights, net.Number(zero, 1)}, outputs, side,
                            stride, Shape(4, side / 2)),
                 zero == 0 ? 0 : 37, result);
  return net;
}

Net NarrowProduct(int64_t rows) {
  Net net;
  net.Epilogue(net.Op(QUERN_OP_NARROW_MAT_MUL,
                      {net.Input({rows, 70}), net.Flags(Type::kUint8, {45, 35})}, {rows, 45},
                      {{"bits", 4}, {"block_size", 70}, {"zero", 8}}));
  return net;
}

// Of a random shape, whose weights are whole numbers of so many bits, less a zero point.
Net NarrowConv(int seed, int bits, int64_t side, int64_t stride, int64_t groups) {
  std::mt19937 random(seed);
  const auto draw = [&](int least, int most) -> int64_t {
    return least + random() % (most - least + 1);
  };
  Net net;
  const int64_t channels = 4 * draw(8, 10), outputs = groups * draw(33, 70);
  const ValueId x = net.Input({draw(1, 2), draw(5, 9), draw(5, 9), groups * channels});
  const std::vector inputs = {x, net.Levels(bits, {outputs, channels, side, side}),
                              net.Constant({outputs, 1}), net.Constant({outputs, 1})};
  net.Epilogue(net.Window(QUERN_OP_NARROW_CONV, inputs, outputs, side, stride, Shape(4, side / 2),
                          {{"group", groups}, {"zero", -3}}));
  return net;
}

// If it is centred, the mean is far larger than the deviations.
Net NormalizedProduct(int64_t rows, int64_t columns, bool centered, bool keeps_input) {
  Net net;
  const Shape shape = {rows, columns};
  ValueId x =
      net.Op(QUERN_OP_MAT_MUL, {net.Input({rows, 256}), net.Constant({256, columns})}, shape);
  x = net.Op(QUERN_OP_ADD, {net.Epilogue(x), net.Number(centered ? 9000 : 0, 2)}, shape);
  const ValueId y =
      net.Op(QUERN_OP_NORMALIZE, {x}, shape,
             {{"axes", Shape{1}}, {"epsilon", 1e-5f}, {"centered", int64_t{centered}}});
  const ValueId scaled = net.Op(QUERN_OP_MUL, {y, net.Constant({1, columns})}, shape);
  if (keeps_input)
    net.Op(QUERN_OP_CONCAT, {scaled, net.Op(QUERN_OP_SIN, {x}, shape)}, {2 * rows, columns},
           {{"axis", int64_t{0}}});
  return net;
}

Target Portable(Precision precision = Precision::kF32) { return GpuTarget(precision, false); }

Target Matrix(Precision precision) {
  Target target = GpuTarget(precision, true);
  target.capabilities.warpgroup_instructions = false;
  return target;
}

// Elsewhere than on Hopper, the stand-ins for mma.sync run in wgmma's tiles and ring.
Target Warpgroups(Precision precision) {
  Target target = GpuTarget(precision, true);
  target.capabilities.warpgroup_instructions |= !TheDevice().capabilities().gpu;
  return target;
}

TEST(Portable, Convolution) {
  StridedConv().CheckVariants(Portable(), "conv", Some("(64x64|128x64)"));
}

TEST(Portable, HalvesInMemory) {
  Net net;
  net.Epilogue(net.Conv(net.Conv(net.Input({1, 6, 5, 3}), 16, 3, 1), 5, 1, 1));
  net.CheckVariants(Portable(Precision::kF16), "conv", Some("64x32"));
}

TEST(Portable, WindowsInBuffers) {
  Target target = Portable();
  target.capabilities.small_arguments = true;
  StridedConv().CheckVariants(target, "conv", Some("64x64"));
}

TEST(Portable, BfloatsInMemory) {
  Net net;
  net.Epilogue(net.Conv(net.Conv(net.Input({1, 6, 5, 3}), 16, 3, 1), 5, 1, 1));
  net.CheckVariants(Portable(Precision::kBf16), "conv", Some("64x32"));
}

TEST(Portable, OneBit) { OneBitLayers().CheckVariants(Portable(), "binary_conv", Some("64x32")); }

TEST(Portable, Integers) {
  Target target = Portable();
  target.capabilities.ptx_architecture = 0;  // NVIDIA's GPUs take them only for tensor cores.
  IntegerConv().CheckVariants(target, "integer_conv", Some("64x32"));
}

TEST(Portable, NarrowConvolution) {
  NarrowConv(1, 4, 3, 2, 2).CheckVariants(Portable(Precision::kF16), "narrow_conv", Some("64x32"));
  NarrowConv(2, 8, 3, 1, 1)
      .CheckVariants(Portable(), "narrow_conv", Some("(winograd/)?64x32[0-9x/]*$"), 1e-3f);
}

TEST(Portable, NarrowFiltersKeepTheirBits) {
  constexpr int64_t kChannels = 256, kWeights = kChannels * kChannels * 9;
  for (const int bits : {2, 4, 8}) {
    Net net;
    net.Window(QUERN_OP_NARROW_CONV,
               {net.Input({1, 20, 20, kChannels}), net.Levels(bits, {kChannels, kChannels, 3, 3})},
               kChannels, 3, 2, Shape(4, 1));
    for (const Target& target :
         {PlainTarget(), Portable(), Portable(Precision::kF16), Matrix(Precision::kF32)}) {
      EXPECT_EQ(net.ConstantBytes(target), kWeights * bits / 8);
    }
  }
}

TEST(Portable, TeamsShareFewRows) {
  for (const auto [rows, terms, columns] : {std::array<int64_t, 3>{1, 1100, 24}, {3, 37, 7}}) {
    Net net;
    net.Epilogue(net.Op(QUERN_OP_MAT_MUL,
                        {net.Input({2, rows, terms}), net.Constant({2, terms, columns})},
                        {2, rows, columns}));
    net.CheckVariants(Portable(rows == 1 ? Precision::kF32 : Precision::kF16), "gemm", "rows");
  }
}

TEST(Portable, VariableWeightsInBlocks) {
  Net net;
  net.Op(QUERN_OP_MAT_MUL, {net.Input({2, 35, 72}), net.Input({2, 72, 28})}, {2, 35, 28});
  net.CheckVariants(Portable(), "gemm", Some("64x32"));
}

TEST(Portable, Winograd) {
  Net net;
  net.Epilogue(net.Conv(net.Input({2, 10, 7, 36}), 32, 3, 1));
  net.CheckVariants(Portable(), "conv", "winograd/" + Some("64x32"), 1e-5f);
}

TEST(Portable, WinogradKeepsABadPixelToItsWindows) {
  for (const float bad : {NAN, INFINITY, -3.4e38f, -9999.0f}) {
    SCOPED_TRACE(bad);
    Net net;
    net.Epilogue(net.Conv(net.Input({2, 10, 7, 36}), 32, 3, 1));
    for (const int pixel : {0, 3 * 7 + 4, 70 + 9 * 7 + 2}) net.Spoil(pixel * 36 + pixel % 36, bad);
    net.CheckVariants(Portable(), "conv", "winograd/" + Some("64x32"), 1e-5f);
  }
}

TEST(Portable, DepthwiseStrips) {
  for (const int stride : {1, 2}) {
    Net net;
    net.Epilogue(net.Conv(net.Input({2, 5, 13, 12}), 12, 3, stride, 12));
    net.CheckVariants(Portable(), "depthwise", Some("strip4"));
  }
}

TEST(Portable, TeamsShareLines) {
  for (const Shape& shape : {Shape{5, 300, 1}, Shape{2, 77, 12}}) {
    Net net;
    const ValueId x = net.Op(QUERN_OP_NORMALIZE, {net.Input(shape)}, shape,
                             {{"axes", Shape{1}}, {"epsilon", 1e-5f}, {"centered", int64_t{1}}});
    const Shape merged = {shape[0], shape[1] * shape[2]};
    net.Op(QUERN_OP_SOFTMAX, {net.Op(QUERN_OP_RESHAPE, {x}, merged)}, merged, {{"axes", Shape{1}}});
    net.CheckVariants(Portable(), "normalize", "", 1e-5f);
  }
}

TEST(Subgroups, HoldWholeLines) {
  const Target target = GpuTarget(Precision::kF32, TheDevice().capabilities().ptx_architecture > 0);
  if (target.capabilities.ptx_architecture == 0 && !target.capabilities.subgroups) {
    GTEST_SKIP() << "the device has no subgroups";
  }
  for (const int64_t length :
       TheDevice().capabilities().gpu ? Shape{68, 768, 1000, 8192} : Shape{200}) {
    for (const int64_t centered : {0, 1}) {
      Net net;
      net.Epilogue(net.Op(QUERN_OP_NORMALIZE, {net.Input({3, length})}, {3, length},
                          {{"axes", Shape{1}}, {"epsilon", 1e-5f}, {"centered", centered}}));
      net.CheckVariants(target, "normalize", "subgroups", 1e-5f);
    }
  }
}

TEST(MatrixInstructions, Halves) {
  StridedConv().CheckVariants(Matrix(Precision::kF16), "conv", Some("(64x64|128x64/8x8/4)"));
}

TEST(MatrixInstructions, NeighboursLendTaps) {
  std::mt19937 random;
  const auto draw = [&](int least, int most) -> int64_t {
    return least + random() % (most - least + 1);
  };
  for (int i = 0; i < 12; ++i) {
    const Shape image = {draw(1, 2), draw(3, 14), draw(3, 20), 8 * draw(2, 4)};
    const Shape pads = {draw(0, 2), i % 4, draw(0, 2), i / 4 + i / 11};
    SCOPED_TRACE(ShapeText(image) + " padded by " + ShapeText(pads));
    Net net;
    net.Epilogue(net.Conv(net.Input(image), i < 6 ? 40 : 12, 3, 1, 1, pads));
    net.CheckVariants(Matrix(Precision::kF16), "conv", Some("256") + "[0-9x/]*at");
  }
}

TEST(MatrixInstructions, Bfloats) {
  StridedConv().CheckVariants(Matrix(Precision::kBf16), "conv", Some("64x64/4x8/8x3a$"));
}

TEST(Warpgroups, RandomConvolutions) {
  const Target targets[] = {Warpgroups(Precision::kF16), Warpgroups(Precision::kBf16)};
  if (!targets[0].capabilities.warpgroup_instructions) GTEST_SKIP() << "this GPU has no wgmma";
  std::mt19937 random;
  const auto draw = [&](int least, int most) -> int64_t {
    return least + random() % (most - least + 1);
  };
  for (int i = 0; i < (TheDevice().capabilities().gpu ? 8 : 1); ++i) {
    const int64_t side = i % 4 == 3 ? 1 : 3,
                  channels = side == 1 ? draw(400, 900) : 8 * draw(6, 20);
    const Shape image = {draw(1, 2), draw(5, 12 + 4 * i), draw(5, 12 + 4 * i), channels};
    SCOPED_TRACE(ShapeText(image));
    Net net;
    net.Epilogue(net.Conv(net.Input(image), 4 * draw(33, 40 + 10 * i), side, i % 4 == 2 ? 2 : 1));
    net.CheckVariants(targets[i % 2], "conv", Some("(128x96|256x64)[0-9x/at]*w(/join2)?$"));
  }
}

TEST(Warpgroups, PersistentGroupsTakeTilesInTurn) {
  Target target = Warpgroups(Precision::kF16);
  if (!target.capabilities.warpgroup_instructions) GTEST_SKIP() << "this GPU has no wgmma";
  target.capabilities.compute_units = 3;
  Net net;
  net.Epilogue(
      net.Op(QUERN_OP_MAT_MUL, {net.Input({200, 136}), net.Constant({136, 140})}, {200, 140}));
  net.CheckVariants(target, "gemm", Some("192x128[0-9x/]*aw$"));
}

TEST(Warpgroups, LongSums) {
  const Target target = Warpgroups(Precision::kF16);
  if (!TheDevice().capabilities().gpu) GTEST_SKIP() << "the stand-ins would take long";
  Net net;
  net.Op(QUERN_OP_MAT_MUL, {net.Input({70, 33'000}), net.Constant({33'000, 100})}, {70, 100});
  net.CheckVariants(target, "gemm");
}

TEST(MatrixInstructions, Tf32) {
  Net net;
  net.Epilogue(
      net.Op(QUERN_OP_MAT_MUL, {net.Input({2, 35, 50}), net.Input({2, 50, 27})}, {2, 35, 27}));
  net.CheckVariants(Matrix(Precision::kTf32), "gemm", Some("128x32"));
}

TEST(MatrixInstructions, OneBit) {
  OneBitLayers().CheckVariants(Matrix(Precision::kF32), "binary_conv", Some("(64x64|256x32)"));
}

TEST(MatrixInstructions, Bytes) {
  const Target target = Matrix(Precision::kF32);
  IntegerConv().CheckVariants(target, "integer_conv", Some("64x64/4x8/8x3a(/join2)?$"));
  QuantisedConv({2, 9, 7, 48}, 80, 1, 1, 0).CheckVariants(target, "integer_conv", Some("128x128"));
  QuantisedConv({1, 6, 9, 32}, 24, 3, 1, 131, Type::kInt8)
      .CheckVariants(target, "integer_conv", Some("256x32[0-9x/]*at$"));
}

TEST(Warpgroups, Bytes) {
  const Target target = Warpgroups(Precision::kF32);
  if (!target.capabilities.warpgroup_instructions) GTEST_SKIP() << "this GPU has no wgmma";
  QuantisedConv({1, 9, 11, 48}, 144, 3, 1, 120)
      .CheckVariants(target, "integer_conv", Some("64x128[0-9x/]*aw$"));
}

TEST(FewChannels, RandomLayers) {
  constexpr Precision kPrecisions[] = {Precision::kF16, Precision::kTf32, Precision::kF32,
                                       Precision::kBf16};
  std::mt19937 random;
  const auto draw = [&](int least, int most) -> int64_t {
    return least + random() % (most - least + 1);
  };
  for (int i = 0; i < (TheDevice().capabilities().gpu ? 12 : 2); ++i) {
    const int64_t side = 2 + (i + 5) % 6, stride = 2 - i % 2;
    const Shape image = {draw(1, 2), draw(22, 40), draw(22, 40), 1 + (i + 2) % 4};
    const int64_t outputs = i % 3 == 0 ? 16 * draw(1, 5) : draw(1, 70);
    SCOPED_TRACE(ShapeText(image) + " to " + ShapeText(Shape{outputs, side, side}));
    Net net;
    net.Epilogue(net.Conv(net.Input(image), outputs, side, stride, 1,
                          {draw(0, 2), draw(0, 2), draw(0, 2), draw(0, 2)}));
    net.Spoil(draw(0, 400), INFINITY);
    net.CheckVariants(Matrix(kPrecisions[i % 4]), "conv", "patches/" + Some("8"));
    net.CheckVariants(Portable(kPrecisions[(i + 2) % 4]), "conv", "patches/");
    QuantisedConv(image, outputs, side, stride, 114)
        .CheckVariants(Matrix(Precision::kF32), "integer_conv", "patches/" + Some("8"));
  }
}

TEST(FewChannels, MakeBits) {
  Net net;
  const ValueId bits = net.Binarize(net.Conv(net.Input({1, 13, 19, 3}), 20, 3, 1));
  net.Window(QUERN_OP_BINARY_CONV, {bits, net.Flags(Type::kBits, {8, 1, 1, 20})}, 8, 1, 1,
             Shape(4, 0), {{"pad_value", int64_t{0}}});
  net.CheckVariants(Portable(), "conv", "patches/");
}

TEST(MatrixInstructions, NormalizeTheirRows) {
  for (const int64_t rows : TheDevice().capabilities().gpu ? Shape{37, 1800} : Shape{37}) {
    NormalizedProduct(rows, 200, /*centered=*/true, /*keeps_input=*/false)
        .CheckVariants(Warpgroups(Precision::kF16), "gemm_normalize", Some("64x64.*/join2"), 1e-4f);
    if (!TheDevice().capabilities().gpu) break;
    NormalizedProduct(rows, 72, /*centered=*/false, /*keeps_input=*/true)
        .CheckVariants(Matrix(Precision::kF16), "gemm_normalize", "", 1e-4f);
  }
}

TEST(MatrixInstructions, TheLastGroupNormalizesOneRow) {
  for (const bool centered : {true, false}) {
    NormalizedProduct(1, 1032, centered, /*keeps_input=*/!centered)
        .CheckVariants(Matrix(Precision::kF32), "gemm", "rows", 1e-4f);
  }
}

TEST(MatrixInstructions, NarrowWeights) {
  NarrowProduct(2).CheckVariants(Matrix(Precision::kF16), "narrow_gemm");
  NarrowProduct(19).CheckVariants(Matrix(Precision::kF16), "narrow_gemm", Some("64x64"));
}

TEST(MatrixInstructions, NarrowFiltersPassAsyncCopiesBy) {
  NarrowConv(3, 2, 3, 2, 1).CheckVariants(Matrix(Precision::kF32), "narrow_conv", Some("64x32"));
}

TEST(MatrixInstructions, LeavePopcountACandidate) {
  Target target = Matrix(Precision::kF32);
  int& architecture = target.capabilities.ptx_architecture;
  if (architecture > 0) architecture = 100;  // Earlier ones have the instruction for bits.
  OneBitLayers().CheckVariants(target, "binary_conv", "popcount/" + Some("64x32"));
}

TEST(MatrixInstructions, AsyncCopiesServeFloat32) {
  StridedConv().CheckVariants(Matrix(Precision::kF32), "conv", Some("64x32"));
}

// Each is lowered for fewer rows than it gets, and for more of something else.

TEST(FreeExtents, SplitProduct) {
  Net net({5, 400}, {70, 37});
  const Extent m = net.Free(0), k = net.Free(1);
  net.Epilogue(net.Op(QUERN_OP_MAT_MUL, {net.Input({m, k}), net.Input({k, 24})}, {m, 24}));
  net.CheckVariants(Portable(), "gemm", Some("64x32.*split4"));
  net.CheckVariants(Matrix(Precision::kF16), "gemm", Some("128x32.*join4"));
}

TEST(FreeExtents, Convolution) {
  Net net({4, 30}, {13, 7});
  net.Epilogue(net.Conv(net.Input({2, net.Free(0), net.Free(1), 32}), 32, 3, 1));
  net.CheckVariants(Portable(), "conv", "winograd/" + Some("64x32[0-9x/]*$"), 1e-5f);
  net.CheckVariants(Matrix(Precision::kF16), "conv", Some("256") + "[0-9x/]*at$");
}

TEST(FreeExtents, DepthwiseStripsAndTeams) {
  Net net({3, 40}, {9, 5});
  const Extents shape = {2, net.Free(0), net.Free(1), 12};
  net.Op(QUERN_OP_SOFTMAX, {net.Conv(net.Input(shape), 12, 3, 1, 12)}, shape, {{"axes", Shape{2}}});
  net.CheckVariants(Portable(), "depthwise", Some("strip4"), 1e-5f);
}

TEST(FreeExtents, SplitAttention) {
  Net net({3, 600}, {70, 45});
  const Extents q = {1, 2, net.Free(0), 16}, k = {1, 2, net.Free(1), 16};
  net.Op(QUERN_OP_ATTENTION, {net.Input(q), net.Input(k), net.Input(k)}, q,
         {{"scale", 0.25f}, {"lower", int64_t{-(1 << 30)}}, {"upper", net.Free(1) - 9}});
  net.CheckVariants(Portable(), "attention", Some("16x32/split"), 1e-5f);
  // The weights are rounded to halves.
  net.CheckVariants(Warpgroups(Precision::kF16), "attention", Some("wgmma.*split"), 1e-3f);
}

TEST(Divisor, IsExactBelowTwoToThe31) {
  for (const uint32_t by : {1u, 2u, 3u, 7u, 49u, 641u, 65537u, (1u << 30) - 1, 1u << 30}) {
    uint32_t words[3];
    ByValue(Divisor(by)).bytes.copy(reinterpret_cast<char*>(words), sizeof words);
    const auto [value, multiplier, shift] = words;
    EXPECT_EQ(value, by);
    const uint32_t top = INT32_MAX;
    for (const uint64_t n : {0u, by - 1, by, top / by * by - 1, top / by * by, top}) {
      EXPECT_EQ(((n * multiplier >> 32) + n) >> shift, n / by) << n << " / " << by;
    }
  }
}

}  // namespace
}  // namespace quern::opencl
