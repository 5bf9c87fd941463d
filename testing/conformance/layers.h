// The pieces that cases are made of. Each knows its result's shape and its roundings. Images are
// channels-last.

#ifndef QUERN_TESTING_CONFORMANCE_LAYERS_H_
#define QUERN_TESTING_CONFORMANCE_LAYERS_H_

#include <limits>
#include <string>
#include <vector>

#include "testing/conformance/case.h"

namespace quern::conformance {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Twice the 16 last places that OpenCL allows its least exact functions.
inline constexpr double kTranscendentalRoundings = 32;

// ---- Sizes

// Often one beside a multiple of a vector's width.
int64_t Extent(Case& c, int64_t most);
Shape AnyShape(Case& c, int64_t least_rank, int64_t most_rank);
Shape ImageShape(Case& c, int64_t channels, int64_t most_side = 14);
// With 1 on some axes, so that it broadcasts to `shape`.
Shape Thinned(Case& c, Shape shape);

struct Window {
  Shape kernel, strides, dilations;
  Shape pads;  // All beginnings, then all ends.

  // Padded so that a stride of 1 keeps the size.
  static Window Same(int64_t side, int64_t stride = 1, int64_t dilation = 1);
  // One that fits the image, and has part of it at each place.
  static Window Any(Case& c, const Shape& image);

  Shape Result(Shape image, int64_t channels) const;
  std::string Text() const;
};

// ---- Operators

// An elementwise operator of ONNX, with broadcasting.
Value Map(Case& c, const std::string& op, const std::vector<Value>& inputs,
          const std::string& attributes = "");
Value Cast(Case& c, const Value& x, int32_t type);

// Weights for sums of so many terms, which keep the results near 1.
Fill WeightFill(int64_t terms);
void AddConvRoundings(Case& c, int64_t depth, const Window& window);
Value Conv(Case& c, const Value& x, const Value& weights, const Window& window);
Value Conv(Case& c, const Value& x, int64_t channels, const Window& window, int64_t group = 1);
Value Pointwise(Case& c, const Value& x, int64_t channels);
Value Depthwise(Case& c, const Value& x, const Window& window);
Value MaxPool(Case& c, const Value& x, const Window& window);
Value AveragePool(Case& c, const Value& x, const Window& window, bool count_pads);

Value MatMul(Case& c, const Value& a, const Value& b);
Value Dense(Case& c, const Value& x, int64_t channels);  // With a bias.

// One of ops.h's operators along the axes from `begin` up to `end`.
Value Over(Case& c, const std::string& op, const Value& x, int begin, int end,
           const std::string& attributes = "");
Value LayerNorm(Case& c, const Value& x);

Value Reshape(Case& c, const Value& x, const Shape& shape);
Value Transpose(Case& c, const Value& x, const Shape& permutation);
Value Slice(Case& c, const Value& x, int axis, int64_t start, int64_t count, int64_t step = 1);
Value Concat(Case& c, const std::vector<Value>& parts, int axis);
Value Pad(Case& c, const Value& x, const Shape& pads, double value);
Value Upsample(Case& c, const Value& x, int64_t factor);  // To the nearest pixel.

// ---- What follows a layer

Value Bias(Case& c, const Value& x);
Value Activation(Case& c, const Value& x);
// Any of bias, scaling, a residual or a broadcast operand, and an activation; or none.
Value Epilogue(Case& c, Value x);

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_LAYERS_H_
