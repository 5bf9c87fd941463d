#include "testing/conformance/layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"

namespace quern::conformance {
namespace {

constexpr double kDivisionRoundings = 4;
// F(4x4, 3x3) adds and subtracts values some tens of times the result's size.
constexpr double kWinogradRoundings = 128;

bool Among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

double Roundings(std::string_view op) {
  if (Among(op, {"Abs", "And", "Ceil", "Clip", "Equal", "Floor", "IsNaN", "Less", "LessOrEqual",
                 "Max", "Min", "Neg", "Not", "Or", "Relu", "Round", "Sign", "Where"})) {
    return 0;
  }
  if (Among(op, {"Add", "LeakyRelu", "Mul", "PRelu", "Sub"})) return 1;
  if (Among(op, {"Div", "HardSigmoid", "HardSwish", "Reciprocal", "Sqrt"})) {
    return kDivisionRoundings;
  }
  return kTranscendentalRoundings;
}

Shape Broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  for (size_t i = 1; i <= b.size(); ++i) {
    if (a.end()[-i] == 1) a.end()[-i] = b.end()[-i];
  }
  return a;
}

}  // namespace

int64_t Extent(Case& c, int64_t most) {
  if (c.OneIn(5)) return c.Pick(1, std::min<int64_t>(most, 4));
  const int64_t width = c.OneOf({4, 8, 16, 16, 32});
  if (most <= width || c.OneIn(3)) return c.Pick(1, most);
  const int64_t multiple = width * c.Pick(1, most / width);
  return std::min(most, multiple + c.OneOf({-1, 0, 0, 0, 1}));
}

Shape AnyShape(Case& c, int64_t least_rank, int64_t most_rank) {
  Shape shape(c.Pick(least_rank, most_rank));
  for (int64_t& extent : shape) extent = c.Pick(1, shape.size() > 3 ? 4 : 7);
  if (!shape.empty()) {
    const int64_t long_axis = c.OneIn(3) ? c.Pick(0, std::ssize(shape) - 1) : shape.size() - 1;
    shape[long_axis] = Extent(c, 100);
  }
  return shape;
}

Shape ImageShape(Case& c, int64_t channels, int64_t most_side) {
  return {c.OneOf({1, 1, 1, 2, 3}), c.Pick(1, most_side), c.Pick(1, most_side), channels};
}

Shape Thinned(Case& c, Shape shape) {
  for (int64_t& extent : shape) extent = c.OneIn(2) ? 1 : extent;
  return shape;
}

Window Window::Same(int64_t side, int64_t stride, int64_t dilation) {
  return {Shape(2, side), Shape(2, stride), Shape(2, dilation), Shape(4, side / 2 * dilation)};
}

Window Window::Any(Case& c, const Shape& image) {
  const size_t axes = image.size() - 2;
  Window window = {{}, {}, {}, Shape(2 * axes)};
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t size = image[axis + 1];
    const int64_t dilation = std::min<int64_t>(size, c.OneOf({1, 1, 1, 2, 3}));
    int64_t taps = 0;
    int64_t reach = 0;
    do {
      taps = c.OneOf({1, 2, 3, 3, 3, 4, 5, 7});
      reach = (taps - 1) * dilation;
      window.pads[axis] = c.Pick(0, taps - 1);
      window.pads[axes + axis] = c.Pick(0, taps - 1);
    } while (reach >= size + window.pads[axis] + window.pads[axes + axis]);
    window.kernel.push_back(taps);
    window.dilations.push_back(dilation);
    window.strides.push_back(c.OneOf({1, 1, 2, 2, 3}));
  }
  return window;
}

Shape Window::Result(Shape image, int64_t channels) const {
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t padded = image[axis + 1] + pads[axis] + pads[kernel.size() + axis];
    image[axis + 1] = (padded - (kernel[axis] - 1) * dilations[axis] - 1) / strides[axis] + 1;
  }
  image.back() = channels;
  return image;
}

std::string Window::Text() const {
  return absl::StrCat("strides=", ListText(strides), " dilations=", ListText(dilations),
                      " pads=", ListText(pads));
}

Value Map(Case& c, const std::string& op, const std::vector<Value>& inputs,
          const std::string& attributes) {
  Shape shape;
  for (const Value& input : inputs) shape = Broadcast(shape, input.shape);
  const double roundings = Roundings(op);
  c.AddRoundings(roundings, std::min(roundings, 2.0));
  const bool test = Among(op, {"Equal", "IsNaN", "Less", "LessOrEqual"});
  return c.Op(op, inputs, shape, attributes, test ? QUERN_BOOL : QUERN_TYPE_UNKNOWN);
}

Value Cast(Case& c, const Value& x, int32_t type) {
  return c.Op(QUERN_OP_CAST, {x}, x.shape, absl::StrCat("to=", type), type);
}

Fill WeightFill(int64_t terms) {
  const double bound = std::sqrt(3.0 / std::max<int64_t>(terms, 1));
  return {-bound, bound};
}

void AddConvRoundings(Case& c, int64_t depth, const Window& window) {
  c.AddSum(depth * Product(window.kernel));
  const auto ends_in = [](const Shape& axes, int64_t each) {
    return axes.size() >= 2 && axes.end()[-2] == each && axes.back() == each;
  };
  if (c.arithmetic().winograd && depth > 1 && ends_in(window.kernel, 3) &&
      ends_in(window.strides, 1)) {
    c.AddRoundings(kWinogradRoundings, 16);
  }
}

Value Conv(Case& c, const Value& x, const Value& weights, const Window& window) {
  const int64_t group = weights.shape[1] == 0 ? 1 : x.channels() / weights.shape[1];
  AddConvRoundings(c, weights.shape[1], window);
  return c.Op(QUERN_OP_CONV, {x, weights}, window.Result(x.shape, weights.shape[0]),
              absl::StrCat(window.Text(), " group=", group));
}

Value Conv(Case& c, const Value& x, int64_t channels, const Window& window, int64_t group) {
  Shape shape = window.kernel;
  shape.insert(shape.begin(), {channels, x.channels() / group});
  return Conv(c, x, c.Constant(shape, WeightFill(shape[1] * Product(window.kernel))), window);
}

Value Pointwise(Case& c, const Value& x, int64_t channels) {
  return Conv(c, x, channels, Window::Same(1));
}

Value Depthwise(Case& c, const Value& x, const Window& window) {
  return Conv(c, x, x.channels(), window, x.channels());
}

Value MaxPool(Case& c, const Value& x, const Window& window) {
  return c.Op(QUERN_OP_MAX_POOL, {x}, window.Result(x.shape, x.channels()),
              absl::StrCat("kernel_shape=", ListText(window.kernel), " ", window.Text()));
}

Value AveragePool(Case& c, const Value& x, const Window& window, bool count_pads) {
  c.AddSum(Product(window.kernel));
  return c.Op(QUERN_OP_AVERAGE_POOL, {x}, window.Result(x.shape, x.channels()),
              absl::StrCat("kernel_shape=", ListText(window.kernel), " ", window.Text(),
                           " count_include_pad=", count_pads ? 1 : 0));
}

Value MatMul(Case& c, const Value& a, const Value& b) {
  Shape shape =
      Broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.insert(shape.end(), {a.shape.end()[-2], b.channels()});
  c.AddSum(a.channels());
  return c.Op(QUERN_OP_MAT_MUL, {a, b}, shape);
}

Value Dense(Case& c, const Value& x, int64_t channels) {
  return Bias(c, MatMul(c, x, c.Constant({x.channels(), channels}, WeightFill(x.channels()))));
}

Value Over(Case& c, const std::string& op, const Value& x, int begin, int end,
           const std::string& attributes) {
  Shape axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  Shape shape = x.shape;
  if (!Among(op, {QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MIN})) {
    c.AddSum(Product({shape.begin() + begin, shape.begin() + end}));
  }
  if (Among(op, {QUERN_OP_SOFTMAX, QUERN_OP_NORMALIZE})) {
    c.AddRoundings(op == QUERN_OP_SOFTMAX ? kTranscendentalRoundings : 2 * kDivisionRoundings, 1);
  } else {
    std::fill(shape.begin() + begin, shape.begin() + end, 1);
  }
  return c.Op(op, {x}, shape, absl::StrCat("axes=", ListText(axes), " ", attributes));
}

Value LayerNorm(Case& c, const Value& x) {
  // A row that happens to be nearly even would magnify errors without bound but for this epsilon.
  const Value normal =
      Over(c, QUERN_OP_NORMALIZE, x, x.rank() - 1, x.rank(), "epsilon=0.1 centered=1");
  return Bias(c, Map(c, "Mul", {normal, c.Constant({x.channels()})}));
}

Value Reshape(Case& c, const Value& x, const Shape& shape) {
  return c.Op("Reshape", {x, c.Ints(shape)}, shape, "allowzero=1", x.type);
}

Value Transpose(Case& c, const Value& x, const Shape& permutation) {
  Shape shape;
  for (const int64_t axis : permutation) shape.push_back(x.shape[axis]);
  return c.Op("Transpose", {x}, shape, "perm=" + ListText(permutation));
}

Value Slice(Case& c, const Value& x, int axis, int64_t start, int64_t count, int64_t step) {
  Shape shape = x.shape;
  shape[axis] = count;
  const int64_t end = start + count * step;
  return c.Op("Slice",
              {x, c.Ints({start}), c.Ints({end < 0 ? -x.shape[axis] - 1 : end}), c.Ints({axis}),
               c.Ints({step})},
              shape, "", x.type);
}

Value Concat(Case& c, const std::vector<Value>& parts, int axis) {
  Shape shape = parts.front().shape;
  shape[axis] = 0;
  for (const Value& part : parts) shape[axis] += part.shape[axis];
  return c.Op(QUERN_OP_CONCAT, parts, shape, absl::StrCat("axis=", axis));
}

Value Pad(Case& c, const Value& x, const Shape& pads, double value) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += pads[axis] + pads[x.rank() + axis];
  return c.Op(QUERN_OP_PAD, {x, c.Constant({1}, {value, value}, x.type)}, shape,
              "pads=" + ListText(pads));
}

Value Upsample(Case& c, const Value& x, int64_t factor) {
  const Shape& s = x.shape;
  const Shape spread = {s[0], s[1], factor, s[2], factor, s[3]};
  const Value cells = Reshape(c, x, {s[0], s[1], 1, s[2], 1, s[3]});
  return Reshape(c, c.Op("Expand", {cells, c.Ints(spread)}, spread, "", x.type),
                 {s[0], s[1] * factor, s[2] * factor, s[3]});
}

Value Bias(Case& c, const Value& x) { return Map(c, "Add", {x, c.Constant({x.channels()})}); }

Value Activation(Case& c, const Value& x) {
  switch (c.Pick(0, 10)) {
    case 0:
      return Map(c, "Clip", {x, c.Scalar(0), c.Scalar(0.75)});
    case 1:
      return Map(c, "Mul", {x, Map(c, "Sigmoid", {x})});
    case 2:
      return Map(c, "PRelu", {x, c.Constant({x.channels()})});
    case 3:
      return Map(c, "LeakyRelu", {x}, "alpha=0.125");
    case 4:
      return Map(c, "Gelu", {x}, c.OneOf({"", "approximate=tanh"}));
    case 5:
    case 6:
      return Map(c, c.OneOf({"HardSigmoid", "HardSwish", "Sigmoid", "Tanh"}), {x});
    default:
      return Map(c, "Relu", {x});
  }
}

Value Epilogue(Case& c, Value x) {
  if (c.OneIn(5)) return x;
  if (c.OneIn(5)) x = Map(c, "Mul", {x, c.Constant({x.channels()})});
  if (!c.OneIn(4)) x = Bias(c, x);
  const bool activates_first = c.OneIn(3);
  if (activates_first) x = Activation(c, x);
  if (c.OneIn(3)) {
    const Value other = c.Input(c.OneIn(3) ? Thinned(c, x.shape) : x.shape);
    x = c.OneIn(4) ? Map(c, c.OneOf({"Mul", "Sub"}), {other, x}) : Map(c, "Add", {x, other});
  }
  return activates_first || c.OneIn(4) ? x : Activation(c, x);
}

}  // namespace quern::conformance
