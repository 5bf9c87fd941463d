#include "plugins/cpu_jit/tests/samples.h"

#include <algorithm>
#include <bit>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/ir/float16.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

template <typename T>
std::vector<T> Draw(int64_t count, const auto& draw) {
  std::vector<T> numbers(count);
  for (T& number : numbers) number = static_cast<T>(draw());
  return numbers;
}

class Builder {
 public:
  Builder(const Geometry& geometry, const Numbers& numbers)
      : numbers(numbers), window(geometry.window), geometry_(geometry) {}

  bool OneIn(int n) const { return numbers.random() % n == 0; }
  int64_t columns() const { return window.output_channels; }
  int64_t terms() const { return geometry_.terms(); }
  bool is_matrix() const { return geometry_.is_matrix; }

  template <typename T>
  ValueId Input(Type type, const auto& draw) {
    const Shape shape = ShapeOf(window.height.input, window.width.input, window.input_channels);
    const std::vector<T> elements = Draw<T>(Product(shape), draw);
    const std::span bytes = std::as_bytes(std::span(elements));
    sample.input.assign(bytes.begin(), bytes.end());
    sample.x.assign(elements.begin(), elements.end());
    return sample.graph.inputs.emplace_back(Add(type, shape));
  }

  template <typename T>
  ValueId Weights(Type type, const auto& draw) {
    const std::vector<T> elements = Draw<T>(columns() * terms(), draw);
    for (const T& element : elements) sample.w.push_back(static_cast<float>(element));
    if (!is_matrix()) {
      const int64_t channels = window.input_channels / window.groups;
      return Constant(type, {columns(), channels, window.height.kernel, window.width.kernel},
                      elements);
    }
    std::vector<T> matrix(elements.size());
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      matrix[i % terms() * columns() + i / terms()] = elements[i];
    }
    return Constant(type, {terms(), columns()}, matrix);
  }

  template <typename T>
  ValueId Constant(Type type, const Shape& shape, const std::vector<T>& elements) {
    return Add(type, shape, MakeConstant(elements.data(), elements.size() * sizeof(T)));
  }

  // Adds the layer, whose float32 results may get an addend each, so that there is an epilogue.
  Sample Finish(const char* op, std::vector<ValueId> inputs, Type type, bool may_add,
                Attributes attributes = {}) {
    const WindowAxis &y = window.height, &x = window.width;
    if (!is_matrix()) {
      attributes.Set("strides", Shape{y.stride, x.stride})
          .Set("dilations", Shape{y.dilation, x.dilation})
          .Set("pads", Shape{y.pad_begin, x.pad_begin, y.pad_end, x.pad_end})
          .Set("group", window.groups);
    }
    const Shape shape = ShapeOf(y.output, x.output, columns());
    ValueId result = Add(type, shape);
    sample.graph.nodes.push_back({op, "layer", std::move(inputs), {result}, attributes});
    if (may_add && numbers.is_varied && OneIn(2)) {
      const auto addends = Draw<float>(Product(shape), [&] { return numbers.random() % 100; });
      sample.addends.resize(addends.size());
      for (size_t i = 0; i < addends.size(); ++i) sample.addends[i] += addends[i];
      const std::vector operands = {result, Constant(type, shape, addends)};
      result = Add(type, shape);
      sample.graph.nodes.push_back({QUERN_OP_ADD, "addend", operands, {result}, {}});
    }
    sample.graph.outputs = {result};
    return std::move(sample);
  }

  const Numbers& numbers;
  const Window& window;
  Sample sample;

 private:
  Shape ShapeOf(int64_t height, int64_t width, int64_t channels) const {
    return is_matrix() ? Shape{width, channels} : Shape{window.batch, height, width, channels};
  }
  ValueId Add(Type type, const Shape& shape, ConstantPtr constant = nullptr) {
    return sample.graph.AddValue({"", TensorType{type, shape}, std::move(constant)});
  }

  const Geometry& geometry_;
};

std::optional<Sample> OfFloats(Builder& b) {
  const ValueId x = b.Input<float>(Type::kFloat32, b.numbers.input);
  const ValueId w = b.Weights<float>(Type::kFloat32, b.numbers.weight);
  return b.Finish(b.is_matrix() ? QUERN_OP_MAT_MUL : QUERN_OP_CONV, {x, w}, Type::kFloat32, true);
}

// Weights of seven bits take other kernels, and so do those that have zero points.
std::optional<Sample> OfBytes(Builder& b) {
  const auto byte = [&] { return b.numbers.random() % 256; };
  const bool varied = b.numbers.is_varied;
  const int shift = varied && b.OneIn(3) ? 1 : 0;
  const auto x_zero = static_cast<float>(byte());
  std::vector inputs = {
      b.Input<uint8_t>(Type::kUint8, byte),
      b.Weights<int8_t>(Type::kInt8, [&] { return static_cast<int8_t>(byte()) >> shift; }),
      b.Constant(Type::kFloat32, {1}, std::vector{x_zero}), kNoValue};
  for (double& x : b.sample.x) x -= x_zero;
  if (varied && b.OneIn(2)) {
    const auto zeros = Draw<int8_t>(b.columns(), byte);
    for (size_t i = 0; i < b.sample.w.size(); ++i) b.sample.w[i] -= zeros[i / b.terms()];
    inputs[3] = b.Constant(Type::kInt8, {b.columns()}, zeros);
  }
  const auto bias = Draw<int32_t>(b.columns(), byte);
  inputs.push_back(b.Constant(Type::kInt32, {b.columns()}, bias));
  for (int64_t pixel = 0; pixel < b.window.output_pixels(); ++pixel) {
    b.sample.addends.insert(b.sample.addends.end(), bias.begin(), bias.end());
  }
  const bool as_floats = !varied || b.OneIn(2);
  return b.Finish(b.is_matrix() ? QUERN_OP_INTEGER_MAT_MUL : QUERN_OP_INTEGER_CONV, inputs,
                  as_floats ? Type::kFloat32 : Type::kInt32, as_floats);
}

// The high half of a float.
struct Bfloat16 {
  Bfloat16() = default;
  explicit Bfloat16(float value) : bits(std::bit_cast<uint32_t>(value) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

template <typename T, Type kType>
std::optional<Sample> OfNarrowWeights(Builder& b) {
  const auto weight = [&] {
    if constexpr (std::is_integral_v<T>)
      return b.numbers.random();
    else
      return b.numbers.weight();
  };
  const std::vector inputs = {b.Input<float>(Type::kFloat32, b.numbers.input),
                              b.Weights<T>(kType, weight), kNoValue, kNoValue};
  const int64_t zero = kType == Type::kUint8 ? 128 : 0;
  for (double& w : b.sample.w) w -= zero;
  if (!b.is_matrix()) {
    return b.Finish(QUERN_OP_NARROW_CONV, inputs, Type::kFloat32, true, {{"zero", zero}});
  }
  return b.Finish(QUERN_OP_NARROW_MAT_MUL, inputs, Type::kFloat32, true,
                  {{"zero", zero},
                   {"bits", int64_t{8 * sizeof(T)}},
                   {"block_size", b.terms()},
                   {"transposed", 1},
                   {"may_quantize", 0}});
}

// Four bits in blocks. Every block of the input reaches 127, so quantising it loses nothing.
std::optional<Sample> OfBlocks(Builder& b) {
  constexpr int64_t kBlock = 32, kZero = 8;
  if (!b.is_matrix()) return std::nullopt;
  const int64_t depth = b.terms(), blocks = DivideUp(depth, kBlock);
  int64_t drawn = 0;
  const ValueId x = b.Input<float>(Type::kFloat32, [&]() -> int64_t {
    return drawn++ % depth % kBlock == 0 ? 127
                                         : static_cast<int64_t>(b.numbers.random() % 255) - 127;
  });
  const auto levels =
      Draw<uint8_t>(b.columns() * blocks * kBlock / 2, [&] { return b.numbers.random(); });
  const auto scales = Draw<float>(b.columns() * blocks, [&] { return 1 + b.numbers.random() % 3; });
  for (int64_t column = 0; column < b.columns(); ++column) {
    for (int64_t k = 0, i = column * blocks * kBlock; k < depth; ++k, ++i) {
      b.sample.w.push_back(((levels[i / 2] >> i % 2 * 4 & 0xF) - kZero) * scales[i / kBlock]);
    }
  }
  return b.Finish(QUERN_OP_NARROW_MAT_MUL,
                  {x, b.Constant(Type::kUint8, {b.columns(), blocks * kBlock / 2}, levels),
                   b.Constant(Type::kFloat32, {b.columns(), blocks}, scales), kNoValue},
                  Type::kFloat32, true,
                  {{"zero", kZero},
                   {"bits", 4},
                   {"block_size", kBlock},
                   {"transposed", 0},
                   {"may_quantize", 1}});
}

// By the types in a kind's row. One that has no maker here fails the test.
constexpr struct {
  Type input, weights;
  std::optional<Sample> (*make)(Builder& builder);
} kMakers[] = {
    {Type::kFloat32, Type::kFloat32, OfFloats},
    {Type::kUint8, Type::kInt8, OfBytes},
    {Type::kFloat32, Type::kUint8, OfNarrowWeights<uint8_t, Type::kUint8>},
    {Type::kFloat32, Type::kInt8, OfNarrowWeights<int8_t, Type::kInt8>},
    {Type::kFloat32, Type::kFloat16, OfNarrowWeights<Float16, Type::kFloat16>},
    {Type::kFloat32, Type::kBfloat16, OfNarrowWeights<Bfloat16, Type::kBfloat16>},
};

}  // namespace

Geometry Geometry::Matrix(int64_t rows, int64_t depth, int64_t columns) {
  return {{.depth = {},
           .height = {},
           .width = {rows, rows},
           .input_channels = depth,
           .output_channels = columns},
          true};
}

WindowAxis Geometry::Axis(int64_t input, int64_t kernel, int64_t stride, int64_t dilation,
                          int64_t pad_begin, int64_t pad_end) {
  const int64_t output = (input + pad_begin + pad_end - (kernel - 1) * dilation - 1) / stride + 1;
  return {input, output, kernel, stride, dilation, pad_begin, pad_end};
}

std::string Geometry::Text() const {
  if (is_matrix) return ShapeText(Shape{window.width.input, terms(), window.output_channels});
  const auto text = [](const WindowAxis& axis) {
    return absl::StrCat(axis.input, " (kernel ", axis.kernel, ", stride ", axis.stride,
                        ", dilation ", axis.dilation, ", pads ", axis.pad_begin, " and ",
                        axis.pad_end, ")");
  };
  return absl::StrCat(window.batch, " x ", text(window.height), " x ", text(window.width), " x ",
                      window.input_channels, " to ", window.output_channels, " in ", window.groups,
                      " groups");
}

std::optional<Sample> MakeSample(const ProductKind& kind, const Geometry& geometry,
                                 const Numbers& numbers) {
  Builder builder(geometry, numbers);
  if (kind.make == MakeQuantizingProduct) return OfBlocks(builder);
  for (const auto& maker : kMakers) {
    if (maker.input == kind.input && maker.weights == kind.weights) return maker.make(builder);
  }
  return std::nullopt;
}

}  // namespace quern::cpu_jit
