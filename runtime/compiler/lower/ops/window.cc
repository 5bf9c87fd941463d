// Convolutions and poolings, which all become channels-last ones in two or three dimensions.

#include "runtime/compiler/lower/ops/window.h"

#include <algorithm>
#include <utility>

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/ops/scaled_bytes.h"

namespace quern::ops {
namespace {

int64_t Reach(const VaryingWindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

Extent RoundedDown(Extent n, int64_t unit) { return n < 0 ? -DivideUp(-n, unit) : n / unit; }

Extents ListOr(const Call& c, std::string_view name, size_t count, int64_t otherwise) {
  const Extents list = c.attributes.ExtentsOf(name);
  Require(list.empty() || list.size() == count, name, " is ", list, ", but must have ", count,
          " numbers");
  return list.empty() ? Extents(count, otherwise) : list;
}

std::string_view AutoPad(const Call& c) {
  return c.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// All but the outputs' extents and automatic padding.
WindowAxes ReadAttributes(const Call& c, const Extents& image, const Shape& kernel) {
  const size_t count = image.size();
  Require(count > 0 && kernel.size() == count, "the kernel ", kernel, " does not fit the image ",
          image);
  const Shape strides = ListOr(c, "strides", count, 1),
              dilations = ListOr(c, "dilations", count, 1);
  const Extents pads =
      AutoPad(c) == "NOTSET" ? ListOr(c, "pads", 2 * count, 0) : Extents(2 * count, 0);
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i) {
    axes.push_back({.input = CheckedExtent("the image's extent", image[i]),
                    .kernel = CheckedCount("the kernel's extent", kernel[i]),
                    .stride = CheckedCount("a stride", strides[i]),
                    .dilation = CheckedCount("a dilation", dilations[i]),
                    .pad_begin = CheckedExtent("a pad", pads[i]),
                    .pad_end = CheckedExtent("a pad", pads[count + i])});
  }
  return axes;
}

WindowAxes CountWindows(const Call& c, const Extents& image, const Shape& kernel, bool is_pool) {
  WindowAxes axes = ReadAttributes(c, image, kernel);
  const Extents given = c.attributes.ExtentsOf("shape");  // Channels-last.
  for (size_t i = 0; i < axes.size(); ++i) {
    VaryingWindowAxis& axis = axes[i];
    if (AutoPad(c).starts_with("SAME")) {
      axis.output = DivideUp(axis.input, axis.stride);
      const Extent total = std::max<Extent>(axis.Span() - axis.input, 0);
      axis.pad_begin = AutoPad(c) == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
      continue;
    }
    const Extent room = axis.pad_begin + axis.input + axis.pad_end - Reach(axis);
    // ONNX Runtime rounds a pool's quotient towards 0. So a window that is larger than the image
    // gives one output if it is so by less than its stride, and none if by less than two.
    axis.output = (is_pool ? room / axis.stride : RoundedDown(room, axis.stride)) + 1;
    // A last window may hang over the end, but must begin before the padding there.
    if (c.Flag("ceil_mode")) {
      axis.output = std::min(-RoundedDown(-room, axis.stride) + 1,
                             DivideUp(axis.pad_begin + axis.input, axis.stride));
    }
    if (given.size() == axes.size() + 2) axis.output = CheckedExtent("an extent", given[1 + i]);
    Require(axis.output > 0 || (axis.output == 0 && (is_pool || axis.input == 0)), "a window of ",
            Reach(axis), " does not fit into the image ", image);
  }
  return axes;
}

// The image of a channels-last tensor.
Extents ImageOf(Tensor x) { return x.shape().Part(1, std::max(x.rank() - 1, 0)); }

// A kernel on channels-last inputs. One dimension is lifted to two.
Tensor Slide(std::string_view op, Tensors inputs, WindowAxes axes, Extent channels,
             Attributes attributes) {
  if (axes.size() > 3) Unsupported("a window of ", axes.size(), " dimensions");
  const bool is_pool = inputs.size() == 1, is_line = axes.size() == 1;

  // A line becomes an image of one row. But plugins unroll a pool's rows, and take only so many
  // taps there, so a line with a longer window becomes one column.
  constexpr int64_t kMostTapsInARow = 256;
  const int added = is_line && is_pool && axes[0].kernel > kMostTapsInARow ? 2 : 1;
  if (is_line) {
    axes.insert(axes.begin() + added - 1, VaryingWindowAxis());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || inputs[i].rank() < 2) continue;  // Zero points have no spatial axis.
      inputs[i] = Unsqueeze(inputs[i], i == 1 && op != QUERN_OP_BINARY_CONV ? 2 : added);
    }
  }
  const auto each = [&](auto field) {
    Extents list;
    for (const VaryingWindowAxis& axis : axes) list.push_back(axis.*field);
    return list;
  };
  attributes.Set("strides", each(&VaryingWindowAxis::stride))
      .Set("dilations", each(&VaryingWindowAxis::dilation))
      .Set("pads", Joined(each(&VaryingWindowAxis::pad_begin), each(&VaryingWindowAxis::pad_end)))
      .Set("shape",
           Joined(Joined({inputs[0].dim(0)}, each(&VaryingWindowAxis::output)), {channels}));
  if (is_pool) attributes.Set("kernel_shape", each(&VaryingWindowAxis::kernel));
  const Tensor y =
      op == QUERN_OP_INTEGER_CONV ? Op(op, inputs, attributes) : Primitive(op, inputs, attributes);
  return is_line ? At(y, added, 0) : y;
}

Tensor ConvolveChannelsLast(const Call& c, Tensor x, Tensor w) {
  Attributes attributes = {{"group", c.Int("group", 1)}};
  if (c.Flag("exact")) attributes.Set("exact", 1);
  return Slide(QUERN_OP_CONV, {x, w}, ReadWindow(c, ImageOf(x), w.shape().Part(2)), w.dim(0),
               attributes);
}

Tensor WithChannelBias(Tensor y, Tensor bias) {
  if (!bias) return y;
  Require(bias.count() == y.dim(-1), "the bias ", bias.type(), " does not fit ", y.dim(-1),
          " channels");
  return y + AlongAxis(bias, -1, y.rank());
}

Results Conv(const Call& c) {
  return ChannelsFirst(WithChannelBias(ConvolveChannelsLast(c, ChannelsLast(c[0]), c[1]), c[2]));
}

WindowAxes ReadPoolWindow(const Call& c, Tensor x) {
  return CountWindows(c, ImageOf(x), c.Ints("kernel_shape"), /*is_pool=*/true);
}

Tensor PoolChannelsLast(const Call& c, std::string_view op, Tensor x, Attributes attributes = {}) {
  return Slide(op, {x}, ReadPoolWindow(c, x), x.dim(-1), std::move(attributes));
}

// Where each maximum lies in the whole input.
Tensor IndicesOfMaxima(const Call& c, Tensor x) {
  const Extents image = ImageOf(x);
  const Extent pixels = Product(image), planes = x.dim(0) * x.dim(-1);
  Tensor places = ChannelsFirst(PoolChannelsLast(c, "MaxPoolIndices", x));
  if (c.Flag("storage_order")) {
    const Tensor by_column = Reshape(Iota(c.emitter, pixels), {image.rbegin(), image.rend()});
    places = Gather(Flat(Op("Transpose", {by_column})), places, 0);
  }
  const Extents plane_shape = Joined({x.dim(0), x.dim(-1)}, Shape(image.size(), 1));
  return places + Reshape(Iota(c.emitter, planes) * pixels, plane_shape);
}

Results MaxPool(const Call& c) {
  const Type type = c[0].element();
  if (type == Type::kBits) return PoolChannelsLast(c, QUERN_OP_MAX_POOL, c[0]);
  const Type exact = IsFloat(type) ? type : ElementSize(type) < 4 ? Type::kFloat32 : Type::kFloat64;
  const Tensor x = ChannelsLast(Cast(c[0], exact));
  const Tensor y = ChannelsFirst(PoolChannelsLast(c, QUERN_OP_MAX_POOL, x));
  const bool in_bytes = IsByte(type) && c.emitter.MultipliesBytes();
  Results results = in_bytes ? Quantise(y, {}, type) : WholeCast(y, type);
  if (c.output_count > 1) results.push_back(IndicesOfMaxima(c, x));
  return results;
}

// Padded as far as the windows reach, so that each mean is over the whole kernel.
Tensor AverageOverKernel(const Call& c, Tensor x) {
  WindowAxes axes = ReadPoolWindow(c, x);
  for (VaryingWindowAxis& axis : axes) {
    axis.pad_end = std::max(axis.pad_end, axis.Span() - axis.pad_begin - axis.input);
  }
  return Slide(QUERN_OP_AVERAGE_POOL, {x}, axes, x.dim(-1), {{"count_include_pad", 1}});
}

// With "quern.count_overhang", what a window reaches past the padding counts as padding.
Tensor AverageChannelsLast(const Call& c, Tensor x) {
  const bool counts_padding = c.Flag("count_include_pad");
  if (counts_padding && c.Flag("quern.count_overhang")) return AverageOverKernel(c, x);
  return PoolChannelsLast(c, QUERN_OP_AVERAGE_POOL, x, {{"count_include_pad", counts_padding}});
}

Results LpPool(const Call& c) {
  const double p = CheckedCount("p", c.Int("p", 2));
  const Tensor mean = AverageOverKernel(c, Power(Abs(ChannelsLast(c[0])), p));
  return ChannelsFirst(Power(mean * Product(c.Ints("kernel_shape")), 1 / p));
}

Results BinaryConv(const Call& c) {
  const WindowAxes axes = ReadWindow(c, ImageOf(c[0]), ImageOf(c[1]));
  return Slide(c.op, c.inputs, axes, c[1].dim(0), {{"pad_value", c.Int("pad_value")}});
}

// Sums the columns' elements into a padded image, and crops that.
Results Col2Im(const Call& c) {
  const WindowAxes axes = ReadWindow(c, IntegersOf(c[1]), IntegersOf(c[2]));
  const int count = static_cast<int>(axes.size());
  Shape padded;
  Tensor places = Scalar(c.emitter, Type::kInt64, 0);
  for (int i = 0; i < count; ++i) {
    const VaryingWindowAxis& axis = axes[i];
    padded.push_back(axis.pad_begin + axis.input + axis.pad_end);
    places = places * padded.back() +
             AlongAxis(Iota(c.emitter, axis.kernel) * axis.dilation, i, 2 * count) +
             AlongAxis(Iota(c.emitter, axis.output) * axis.stride, count + i, 2 * count);
  }
  const int64_t taps = Product(places.shape().Part(0, count));
  const Shape planes = {c[0].dim(0), c[0].dim(1) / taps};
  const Tensor updates = Transpose(Reshape(c[0], {Product(planes), places.count()}), {1, 0});
  const Tensor zeros = Filled(c.emitter, {c[0].element(), {Product(padded), Product(planes)}}, 0);
  Tensor y = Primitive("ScatterRows", {zeros, Flat(places), updates}, {{"reduction", "add"}});
  y = Reshape(Transpose(y, {1, 0}), Joined(planes, padded));
  for (int i = 0; i < count; ++i) y = Slice(y, 2 + i, axes[i].pad_begin, axes[i].input);
  return y;
}

using C = const Call&;

// The canonical ones are here for their defaults.
constexpr Lowering kLowerings[] = {
    {"Conv", Conv},
    {"MaxPool", MaxPool},
    {"AveragePool",
     [](C c) -> Results { return ChannelsFirst(AverageChannelsLast(c, ChannelsLast(c[0]))); }},
    {"LpPool", LpPool},
    {"Col2Im", Col2Im, Deciding(1, 2)},
    {QUERN_OP_CONV,
     [](C c) -> Results { return WithChannelBias(ConvolveChannelsLast(c, c[0], c[1]), c[2]); }},
    {QUERN_OP_MAX_POOL, [](C c) -> Results { return PoolChannelsLast(c, c.op, c[0]); }},
    {QUERN_OP_AVERAGE_POOL, [](C c) -> Results { return AverageChannelsLast(c, c[0]); }},
    {QUERN_OP_BINARY_CONV, BinaryConv},
    {QUERN_OP_BINARIZE,
     [](C c) -> Results {
       return Primitive(c.op, c.inputs, {{"inclusive", c.Flag("inclusive")}});
     }},
};

}  // namespace

WindowAxes ReadWindow(const Call& c, const Extents& image, const Shape& kernel) {
  return CountWindows(c, image, kernel, /*is_pool=*/false);
}

Tensor ConvolveIntegers(const Call& c, const Tensors& operands) {
  const Tensor x = operands[0], w = operands[1];
  return Slide(QUERN_OP_INTEGER_CONV, operands, ReadWindow(c, ImageOf(x), w.shape().Part(2)),
               w.dim(0), {{"group", c.Int("group", 1)}, {"to", QUERN_INT32}});
}

WindowAxes ReadTransposedWindow(const Call& c) {
  WindowAxes axes = ReadAttributes(c, c[0].shape().Part(2), c[1].shape().Part(2));
  const Shape extra = ListOr(c, "output_padding", axes.size(), 0);
  const Shape& asked = c.Ints("output_shape");
  Require(asked.empty() || asked.size() >= axes.size(), "output_shape ", asked, " is too short");
  for (size_t i = 0; i < axes.size(); ++i) {
    VaryingWindowAxis& axis = axes[i];
    const Extent full =
        (axis.input - 1) * axis.stride + Reach(axis) + CheckedCount("output_padding", extra[i], 0);
    axis.output = !asked.empty()                   ? Extent(asked[asked.size() - axes.size() + i])
                  : AutoPad(c).starts_with("SAME") ? axis.input * axis.stride
                                                   : full - axis.pad_begin - axis.pad_end;
    CheckedExtent("the output's extent", axis.output);
    if (asked.empty() && !AutoPad(c).starts_with("SAME")) continue;
    const Extent total = std::max<Extent>(full - axis.output, 0);
    axis.pad_begin = AutoPad(c) == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  return axes;
}

std::span<const Lowering> WindowLowerings() { return kLowerings; }

}  // namespace quern::ops
