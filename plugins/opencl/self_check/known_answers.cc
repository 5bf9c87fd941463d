#include "plugins/opencl/self_check/known_answers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

using Floats = std::vector<float>;

// ---- Building

// Small integers, whose products and sums are exact at every precision.
Floats Draw(int64_t count, unsigned seed) {
  std::minstd_rand random(seed);
  Floats numbers(count);
  for (float& number : numbers) number = static_cast<float>(random() % 5) - 2;
  return numbers;
}

template <typename T>
ValueId Input(Problems& problems, const TensorType& type, const std::vector<T>& elements) {
  const std::span bytes = std::as_bytes(std::span(elements));
  problems.inputs.emplace_back(bytes.begin(), bytes.end());
  return problems.graph.inputs.emplace_back(problems.graph.AddValue({"", type, nullptr}));
}

ValueId FloatInput(Problems& problems, const Shape& shape, const Floats& elements) {
  return Input(problems, {Type::kFloat32, shape}, elements);
}

template <typename T>
ValueId Constant(Problems& problems, const TensorType& type, const std::vector<T>& elements) {
  return problems.graph.AddValue({"", type, MakeConstant(elements.data(), type.bytes())});
}

std::vector<ValueId> AddNode(Problems& problems, const char* op, const std::vector<ValueId>& inputs,
                             const std::vector<TensorType>& types, const Attributes& attributes) {
  std::vector<ValueId> outputs;
  outputs.reserve(types.size());
  for (const TensorType& type : types)
    outputs.push_back(problems.graph.AddValue({"", type, nullptr}));
  problems.graph.nodes.push_back({op, "self_check", inputs, outputs, attributes});
  return outputs;
}

// With one result, of floats.
ValueId Op(Problems& problems, const char* op, const std::vector<ValueId>& inputs,
           const Shape& shape, const Attributes& attributes = {}) {
  return AddNode(problems, op, inputs, {{Type::kFloat32, shape}}, attributes)[0];
}

void Expect(Problems& problems, ValueId output, Floats answer) {
  problems.graph.outputs.push_back(output);
  problems.answers.push_back(std::move(answer));
}

// ---- Elements and movement

void AddElementwise(Problems& problems) {
  constexpr int64_t kRows = 15, kColumns = 12;
  const Shape shape = {kRows, kColumns};
  const Floats x = Draw(kRows * kColumns, 1), bias = Draw(kColumns, 2);
  Floats y(x.size());
  for (size_t i = 0; i < y.size(); ++i) y[i] = std::exp(std::max(x[i] + bias[i % kColumns], 0.0f));
  const ValueId sum =
      Op(problems, QUERN_OP_ADD,
         {FloatInput(problems, shape, x), FloatInput(problems, {1, kColumns}, bias)}, shape);
  Expect(problems, Op(problems, QUERN_OP_EXP, {Op(problems, QUERN_OP_RELU, {sum}, shape)}, shape),
         y);
}

void AddGather(Problems& problems) {
  constexpr int64_t kRows = 6, kColumns = 8;
  const Floats x = Draw(kRows * kColumns, 1);
  const std::vector<int32_t> indices = {4, 0, -1};
  Floats y;
  for (const int32_t index : indices) {
    const auto row = x.begin() + (index + kRows) % kRows * kColumns;
    y.insert(y.end(), row, row + kColumns);
  }
  const std::vector inputs = {FloatInput(problems, {kRows, kColumns}, x),
                              Input(problems, {Type::kInt32, {3}}, indices)};
  Expect(problems, Op(problems, QUERN_OP_GATHER, inputs, {3, kColumns}, {{"axis", int64_t{0}}}), y);
}

// ---- Along an axis

constexpr int64_t kLines = 3, kLength = 600;  // A GPU gives each line a whole work-group.

Floats Softmax(Floats x, int64_t length) {
  for (auto line = x.begin(); line != x.end(); line += length) {
    std::for_each_n(line, length, [](float& number) { number = std::exp(number); });
    const float sum = std::accumulate(line, line + length, 0.0f);
    std::for_each_n(line, length, [&](float& number) { number /= sum; });
  }
  return x;
}

ValueId AlongLines(Problems& problems, const char* op, const Floats& x, int64_t results,
                   Attributes attributes = {}) {
  return Op(problems, op, {FloatInput(problems, {kLines, kLength}, x)}, {kLines, results},
            attributes.Set("axes", Shape{1}));
}

void AddReduction(Problems& problems) {
  const Floats x = Draw(kLines * kLength, 1);
  Floats y(kLines);
  for (size_t i = 0; i < x.size(); ++i) y[i / kLength] += x[i];
  Expect(problems, AlongLines(problems, QUERN_OP_REDUCE_SUM, x, 1), y);
}

void AddSoftmax(Problems& problems) {
  const Floats x = Draw(kLines * kLength, 1);
  Expect(problems, AlongLines(problems, QUERN_OP_SOFTMAX, x, kLength), Softmax(x, kLength));
}

Floats Normalized(Floats y) {
  for (auto line = y.begin(); line != y.end(); line += kLength) {
    const float mean = std::accumulate(line, line + kLength, 0.0f) / kLength;
    const float variance =
        std::inner_product(line, line + kLength, line, 0.0f) / kLength - mean * mean;
    std::for_each_n(line, kLength,
                    [&](float& value) { value = (value - mean) / std::sqrt(variance); });
  }
  return y;
}

void AddNormalization(Problems& problems) {
  const Floats x = Draw(kLines * kLength, 1);
  const Attributes attributes = {{"epsilon", 0.0f}, {"centered", int64_t{1}}};
  Expect(problems, AlongLines(problems, QUERN_OP_NORMALIZE, x, kLength, attributes), Normalized(x));
}

void AddScan(Problems& problems) {
  const Floats x = Draw(kLines * kLength, 1);
  Floats y = x;
  for (auto line = y.begin(); line != y.end(); line += kLength) {
    std::partial_sum(line, line + kLength, line);
  }
  Expect(problems, AlongLines(problems, QUERN_OP_ACCUMULATE, x, kLength), y);
}

// ---- Sorting

constexpr int64_t kRanked = 200;  // Several tiles, and so few that a place may not be off by 1.

// The places of the largest first.
Floats Ranking(const Floats& x) {
  std::vector<int> places(x.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater(), [&](int place) { return x[place]; });
  return {places.begin(), places.end()};
}

void AddTopK(Problems& problems) {
  const Shape shape = {kRanked};
  const Floats x = Draw(kRanked, 1);
  const ValueId places = AddNode(problems, QUERN_OP_TOP_K, {FloatInput(problems, shape, x)},
                                 {{Type::kFloat32, shape}, {Type::kInt64, shape}},
                                 {{"axes", Shape{0}}, {"k", kRanked}, {"largest", 1}})[1];
  Expect(problems, Op(problems, QUERN_OP_CAST, {places}, shape), Ranking(x));
}

// Boxes in a row, each of which overlaps its two neighbours by a third.
void AddSuppression(Problems& problems) {
  const Floats scores = Draw(kRanked, 1);
  Floats corners, kept, triples;
  for (int box = 0; box < kRanked; ++box) {
    const auto left = static_cast<float>(box);
    corners.insert(corners.end(), {left, 0, left + 2, 1});
  }
  for (const float box : Ranking(scores)) {
    if (std::ranges::any_of(kept, [&](float other) { return std::abs(box - other) == 1; }))
      continue;
    kept.push_back(box);
    triples.insert(triples.end(), {0, 0, box});
  }
  triples.resize(3 * kRanked);
  const std::vector inputs = {FloatInput(problems, {1, kRanked, 4}, corners),
                              FloatInput(problems, {1, 1, kRanked}, scores),
                              FloatInput(problems, {}, {0.25f})};
  const ValueId found =
      AddNode(problems, QUERN_OP_SELECT_BOXES, inputs,
              {{Type::kInt64, {kRanked, 3}}, {Type::kInt64, {}}}, {{"limit", kRanked}})[0];
  Expect(problems, Op(problems, QUERN_OP_CAST, {found}, {kRanked, 3}), triples);
}

// ---- Products of matrices

// Of a [m][k] and b, whose element (i, column) lies at i * `down` + column * `across`.
Floats Multiply(const Floats& a, const Floats& b, int64_t k, int64_t down, int64_t across) {
  const int64_t m = std::ssize(a) / k, n = std::ssize(b) / k;
  Floats c(m * n);
  for (int64_t at = 0; at < m * n; ++at) {
    for (int64_t i = 0; i < k; ++i) c[at] += a[at / n * k + i] * b[i * down + at % n * across];
  }
  return c;
}

void AddRowProduct(Problems& problems) {
  constexpr int64_t kTerms = 400, kColumns = 12;
  const Floats x = Draw(kTerms, 1), w = Draw(kTerms * kColumns, 2);
  const std::vector inputs = {FloatInput(problems, {1, kTerms}, x),
                              Constant(problems, {Type::kFloat32, {kTerms, kColumns}}, w)};
  Expect(problems, Op(problems, QUERN_OP_MAT_MUL, inputs, {1, kColumns}),
         Multiply(x, w, kTerms, kColumns, 1));
}

// Several work-groups share each row.
void AddNormalizedProduct(Problems& problems) {
  constexpr int64_t kRows = 9, kTerms = 16;
  const Shape shape = {kRows, kLength};
  const Floats x = Draw(kRows * kTerms, 1), w = Draw(kTerms * kLength, 2);
  const std::vector inputs = {FloatInput(problems, {kRows, kTerms}, x),
                              Constant(problems, {Type::kFloat32, {kTerms, kLength}}, w)};
  const Attributes attributes = {{"axes", Shape{1}}, {"epsilon", 0.0f}, {"centered", int64_t{1}}};
  Expect(problems,
         Op(problems, QUERN_OP_NORMALIZE, {Op(problems, QUERN_OP_MAT_MUL, inputs, shape)}, shape,
            attributes),
         Normalized(Multiply(x, w, kTerms, kLength, 1)));
}

// One row, with weights of four bits.
void AddNarrowProduct(Problems& problems) {
  constexpr int64_t kTerms = 96, kColumns = 12, kZero = 8;
  const Floats x = Draw(kTerms, 1), w = Draw(kColumns * kTerms, 2);
  std::vector<uint8_t> levels(w.size() / 2);
  for (size_t i = 0; i < w.size(); ++i) {
    levels[i / 2] |= (static_cast<int>(w[i]) + kZero) << i % 2 * 4;
  }
  const std::vector inputs = {FloatInput(problems, {1, kTerms}, x),
                              Constant(problems, {Type::kUint8, {kColumns, kTerms / 2}}, levels)};
  Expect(problems,
         Op(problems, QUERN_OP_NARROW_MAT_MUL, inputs, {1, kColumns},
            {{"bits", 4}, {"block_size", kTerms}, {"zero", kZero}}),
         Multiply(x, w, kTerms, 1, kTerms));
}

void AddAttention(Problems& problems) {
  constexpr int64_t kQueries = 20, kKeys = 70, kHead = 16;
  constexpr float kScale = 0.25f;
  const Floats q = Draw(kQueries * kHead, 1), k = Draw(kKeys * kHead, 2),
               v = Draw(kKeys * kHead, 3);
  Floats scores = Multiply(q, k, kHead, 1, kHead);
  for (float& score : scores) score *= kScale;
  const std::vector inputs = {FloatInput(problems, {1, 1, kQueries, kHead}, q),
                              FloatInput(problems, {1, 1, kKeys, kHead}, k),
                              FloatInput(problems, {1, 1, kKeys, kHead}, v),
                              kNoValue,
                              kNoValue,
                              kNoValue};
  const Attributes attributes = {{"scale", kScale},
                                 {"softcap", 0.0f},
                                 {"fill", 0.0f},
                                 {"lower", -(int64_t{1} << 30)},
                                 {"upper", int64_t{1} << 30},
                                 {"zero_empty_rows", int64_t{0}}};
  Expect(problems, Op(problems, QUERN_OP_ATTENTION, inputs, {1, 1, kQueries, kHead}, attributes),
         Multiply(Softmax(scores, kKeys), v, kKeys, kHead, 1));
}

// With `linear_before_reset`, in one direction of one sequence.
void AddGru(Problems& problems) {
  constexpr int64_t kSteps = 5, kInputs = 4, kUnits = 24, kSums = 3 * kUnits;
  const auto weights = [](int64_t count, unsigned seed) {
    Floats numbers = Draw(count, seed);
    for (float& number : numbers) number /= 8;  // The gates do not saturate.
    return numbers;
  };
  const Floats x = Draw(kSteps * kInputs, 1), first = Draw(kUnits, 2);
  const Floats w = weights(kSums * kInputs, 3), r = weights(kSums * kUnits, 4);
  const Floats shares = Multiply(x, w, kInputs, 1, kInputs);
  Floats h = first, y;
  for (auto share = shares.begin(); share != shares.end(); share += kSums) {
    const Floats recalled = Multiply(h, r, kUnits, 1, kUnits);
    const auto gate = [&](int64_t i) { return 1 / (1 + std::exp(-share[i] - recalled[i])); };
    for (int64_t i = 0, last = 2 * kUnits; i < kUnits; ++i, ++last) {
      const float candidate = std::tanh(share[last] + gate(kUnits + i) * recalled[last]);
      y.push_back(h[i] = std::lerp(candidate, h[i], gate(i)));
    }
  }

  const std::vector inputs = {FloatInput(problems, {kSteps, 1, kInputs}, x),
                              Constant(problems, {Type::kFloat32, {1, kSums, kInputs}}, w),
                              Constant(problems, {Type::kFloat32, {1, kSums, kUnits}}, r),
                              kNoValue,
                              kNoValue,
                              FloatInput(problems, {1, 1, kUnits}, first)};
  const Attributes attributes = {
      {"direction", std::string("forward")},
      {"activation_kinds", Shape{QUERN_ACTIVATION_SIGMOID, QUERN_ACTIVATION_TANH}},
      {"activation_alpha", Floats(2)},
      {"activation_beta", Floats(2)},
      {"clip", 0.0f},
      {"linear_before_reset", int64_t{1}}};
  const std::vector<TensorType> results = {{Type::kFloat32, {kSteps, 1, 1, kUnits}},
                                           {Type::kFloat32, {1, 1, kUnits}}};
  Expect(problems, AddNode(problems, QUERN_OP_GRU, inputs, results, attributes)[0], y);
}

// ---- Windows of 3x3 over a square image, padded with zeros to keep its size

constexpr int64_t kSide = 8, kPixels = kSide * kSide, kTaps = 9;

// The result has as many channels as x, and w is [channels][channels of a group][taps].
Floats Convolve(const Floats& x, const Floats& w) {
  const int64_t channels = std::ssize(x) / kPixels, group = std::ssize(w) / channels / kTaps;
  Floats y(x.size());
  for (int64_t at = 0; at < std::ssize(y); ++at) {
    const int64_t pixel = at / channels, output = at % channels;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const int64_t down = pixel / kSide + tap / 3 - 1, across = pixel % kSide + tap % 3 - 1;
      if (down < 0 || down >= kSide || across < 0 || across >= kSide) continue;
      const int64_t first = (down * kSide + across) * channels + output / group * group;
      for (int64_t i = 0; i < group; ++i) {
        y[at] += x[first + i] * w[(output * group + i) * kTaps + tap];
      }
    }
  }
  return y;
}

ValueId Slide(Problems& problems, const char* op, const std::vector<ValueId>& inputs,
              Attributes attributes) {
  attributes.Set("strides", Shape{1, 1}).Set("dilations", Shape{1, 1}).Set("pads", Shape(4, 1));
  return Op(problems, op, inputs, Shape(problems.graph.shape(inputs[0])), attributes);
}

template <int64_t channels, int64_t groups>
void AddConvolution(Problems& problems) {
  const TensorType weights = {Type::kFloat32, {channels, channels / groups, 3, 3}};
  const Floats x = Draw(kPixels * channels, 1), w = Draw(weights.count(), 2);
  const std::vector inputs = {FloatInput(problems, {1, kSide, kSide, channels}, x),
                              Constant(problems, weights, w)};
  Expect(problems, Slide(problems, QUERN_OP_CONV, inputs, {{"group", groups}}), Convolve(x, w));
}

// Activations lie on both sides of 128, where a wrong sign shows.
void AddIntegerConvolution(Problems& problems) {
  constexpr int64_t kChannels = 16;  // A whole chunk.
  constexpr float kZero = 128;
  const Floats x = Draw(kPixels * kChannels, 1), w = Draw(kChannels * kChannels * kTaps, 2);
  std::vector<uint8_t> bytes(x.size());
  std::ranges::transform(x, bytes.begin(), [](float n) { return static_cast<uint8_t>(n + kZero); });
  const std::vector inputs = {Input(problems, {Type::kUint8, {1, kSide, kSide, kChannels}}, bytes),
                              Constant(problems, {Type::kInt8, {kChannels, kChannels, 3, 3}},
                                       std::vector<int8_t>(w.begin(), w.end())),
                              FloatInput(problems, {1}, {kZero})};
  Expect(problems, Slide(problems, QUERN_OP_INTEGER_CONV, inputs, {{"group", 1}}), Convolve(x, w));
}

void AddPool(Problems& problems) {
  constexpr int64_t kChannels = 4;
  const Floats x = Draw(kPixels * kChannels, 1);
  Expect(problems,
         Slide(problems, QUERN_OP_AVERAGE_POOL,
               {FloatInput(problems, {1, kSide, kSide, kChannels}, x)},
               {{"kernel_shape", Shape{3, 3}}, {"count_include_pad", int64_t{1}}}),
         Convolve(x, Floats(kChannels * kTaps, 1.0f / kTaps)));
}

// Turns numbers [rows][channels][taps] into signs, and returns them as bits [rows][taps][channels].
std::vector<uint8_t> Binarize(Floats& numbers, int64_t channels, int64_t taps) {
  std::vector<uint8_t> bits(numbers.size() / 8);
  for (int64_t at = 0; at < std::ssize(numbers); ++at) {
    const int64_t bit = (at / taps / channels * taps + at % taps) * channels + at / taps % channels;
    numbers[at] = numbers[at] > 0 ? 1 : -1;
    if (numbers[at] > 0) bits[bit / 8] |= 1 << (bit % 8);
  }
  return bits;
}

void AddBinaryConvolution(Problems& problems) {
  constexpr int64_t kChannels = 128;  // A whole chunk.
  Floats x = Draw(kPixels * kChannels, 1), w = Draw(kChannels * kChannels * kTaps, 2);
  const std::vector inputs = {
      Input(problems, {Type::kBits, {1, kSide, kSide, kChannels}}, Binarize(x, kChannels, 1)),
      Constant(problems, {Type::kBits, {kChannels, 3, 3, kChannels}},
               Binarize(w, kChannels, kTaps))};
  Expect(problems, Slide(problems, QUERN_OP_BINARY_CONV, inputs, {{"pad_value", int64_t{0}}}),
         Convolve(x, w));
}

}  // namespace

std::span<const KernelFamily> KernelFamilies() {
  static const auto* const kFamilies = new std::vector<KernelFamily>{
      {"elementwise operators",
       {"elementwise", "arithmetic", "copy", "concat", "pad", "binarize"},
       AddElementwise},
      {"gathers", {"gather", "resample"}, AddGather},
      {"reductions", {"reduce"}, AddReduction},
      {"softmax", {"softmax"}, AddSoftmax},
      {"normalisation", {"normalize"}, AddNormalization},
      {"scans", {"scan", "fold", "non_zero", "distinct_rows"}, AddScan},
      {"sorting", {"top_k", "scatter", "distinct_rows"}, AddTopK},
      {"non-maximum suppression", {"select_boxes"}, AddSuppression},
      {"attention", {"attention"}, AddAttention},
      {"recurrent layers", {"gru", "lstm", "rnn"}, AddGru},
      // They are one kernel, and a convolution runs all of it.
      {"products and convolution",
       {"gemm", "conv", "narrow_gemm", "narrow_conv"},
       AddConvolution<8, 1>},
      {"integer products", {"integer_gemm", "integer_conv"}, AddIntegerConvolution},
      {"narrow weights", {"narrow_gemm", "narrow_conv", "narrow_gather"}, AddNarrowProduct},
      {"normalised products", {"gemm_normalize"}, AddNormalizedProduct},
      {"products of few rows", {"gemm:rows"}, AddRowProduct},
      {"convolution of few channels", {"conv:patches"}, AddConvolution<3, 1>},
      {"Winograd convolution", {"conv:winograd", "narrow_conv:winograd"}, AddConvolution<32, 1>},
      {"depthwise convolution", {"depthwise"}, AddConvolution<4, 4>},
      {"pooling", {"pool"}, AddPool},
      {"one-bit convolution", {"binary_conv"}, AddBinaryConvolution},
  };
  return *kFamilies;
}

}  // namespace quern::opencl
