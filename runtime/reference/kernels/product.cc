// Sums of products, and the poolings that share their windows. Each innermost loop runs along the
// output's last axis, so that the compiler can vectorise it without reordering a sum. Sums of
// floats are taken in float64, so that they do not drift however long they are.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "base/ir/window.h"
#include "quern/ops.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/kernels/kernel.h"
#include "runtime/reference/kernels/walk.h"

namespace quern::ops {
namespace {

template <typename T>
using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// A row of sums, at the start of the workspace.
template <typename T>
Sum<T>* ClearSums(const Buffers& io, int64_t width) {
  std::fill_n(io.work<Sum<T>>(), width, 0);
  return io.work<Sum<T>>();
}
Extent BytesOfSums(Extent width) { return width * sizeof(double); }

// y[n] += sum over k of x[k] * w[k][n].
template <typename T>
[[gnu::noinline]] void AddProduct(const Buffers& io, const T* x, const T* w, int64_t depth,
                                  int64_t width, Sum<T>* __restrict y) {
  for (int64_t k = 0; k < depth; ++k) {
    io.Poll();
    for (int64_t n = 0; n < width; ++n) y[n] += Sum<T>{x[k]} * w[k * width + n];
  }
}

template <typename Body>
Kernel WithFloatType(const ValueType& x, Body body) {
  if (x.element == Type::kFloat32) return body(float{});
  if (x.element == Type::kFloat64) return body(double{});
  Unsupported(x.element);
}

Kernel MatMul(const Signature& node) {
  const ValueType& a = node.input(0);
  const ValueType& b = node.input(1);
  RequireType(b, a.element);
  Require(a.rank() >= 2 && a.rank() == b.rank() && Unify(a.shape.back(), b.shape.end()[-2]), a,
          " and ", b, " cannot be multiplied");

  // The walk is over the output's rows, which share a matrix of b.
  Extents a_rows = a.shape, b_rows = b.shape;
  a_rows.back() = b_rows.back() = b_rows.end()[-2] = 1;
  const Extents rows = BroadcastShapes(a_rows, b_rows);
  Extents shape = rows;
  shape.back() = b.shape.back();
  const Extent terms = a.shape.back(), columns = b.shape.back();
  const auto in = [&]<typename T>(T) -> Kernel {
    const auto run = [rows, a_rows, b_rows, terms, columns](const Buffers& io) {
      const int64_t depth = io.At(terms), width = io.At(columns);
      const Walk walk(io.At(rows), {{StridesOf(io.At(a_rows)), StridesOf(io.At(b_rows))}});
      T* y = io.out<T>();
      const Walk::Axis& row = walk.row();
      walk.ForEachRow([&](const Walk::Offsets& at) {
        for (int64_t i = 0; i < row.extent; ++i, y += width) {
          Sum<T>* sums = ClearSums<T>(io, width);
          AddProduct(io, io.in<T>(0) + (at[0] + i * row.strides[0]) * depth,
                     io.in<T>(1) + (at[1] + i * row.strides[1]) * depth * width, depth, width,
                     sums);
          std::copy_n(sums, width, y);
        }
      });
    };
    return {{{a.element, shape}}, run, BytesOfSums(columns), terms.hint()};
  };
  return a.element == Type::kInt64 ? in(uint64_t{}) : WithFloatType(a, in);
}

Kernel Resample(const Signature& node) {
  const ValueType& x = node.input(0);
  const ValueType& indices = node.input(1);
  RequireType(indices, Type::kInt32);
  Require(indices.rank() == 2 && node.input(2) == ValueType{x.element, indices.shape},
          "the indices ", indices, " and weights ", node.input(2), " are no table for ", x);
  const int axis = node.Axis();
  ValueType output = x;
  output.shape[axis] = indices.shape[0];

  return WithFloatType(x, [&]<typename T>(T) -> Kernel {
    const ExtentSplit parts = SplitAt(x.shape, axis, axis + 1);
    const auto run = [parts, table = indices.shape](const Buffers& io) {
      const AxisSplit split = io.At(parts);
      const int64_t count = io.At(table[0]), taps = io.At(table[1]);
      for (int64_t row = 0; row < split.outer * count; ++row) {
        Sum<T>* sums = ClearSums<T>(io, split.inner);
        for (int64_t tap = row % count * taps; tap < (row % count + 1) * taps; ++tap) {
          const int64_t source =
              row / count * split.extent + CheckedIndex(io.in<int32_t>(1)[tap], split.extent);
          AddProduct(io, io.in<T>(2) + tap, io.in<T>(0) + source * split.inner, 1, split.inner,
                     sums);
        }
        std::copy_n(sums, split.inner, io.out<T>() + row * split.inner);
      }
    };
    return {{output}, run, BytesOfSums(parts.inner), indices.shape[1].hint()};
  });
}

struct CheckedWindow {
  CheckedWindow(const Signature& node, const Extents& kernel, Extent channels)
      : shape(node.input(0).shape) {
    const ValueType& x = node.input(0);
    Require((x.rank() == 4 || x.rank() == 5) && std::ssize(kernel) == x.rank() - 2, "the input ", x,
            " must have 2 or 3 spatial axes, as many as the kernel has");
    const size_t axes = kernel.size();
    window.batch = shape[0];
    window.input_channels = std::exchange(shape.back(), channels);
    window.output_channels = channels;
    const Extents pads = node.PerAxis("pads", 2 * axes);
    const bool is_given = node.shape != nullptr && node.shape->size() == shape.size();
    for (size_t i = 0; i < axes; ++i) {
      auto& axis = i + 1 == axes ? window.width : i + 2 == axes ? window.height : window.depth;
      axis = {.input = x.shape[1 + i],
              .kernel = CheckedCount("the kernel's extent", kernel[i]),
              .stride = CheckedCount("a stride", node.PerAxis("strides", axes)[i]),
              .dilation = CheckedCount("a dilation", node.PerAxis("dilations", axes)[i]),
              .pad_begin = CheckedExtent("a pad", pads[i]),
              .pad_end = CheckedExtent("a pad", pads[axes + i])};
      const Extent room = axis.pad_begin + axis.input + axis.pad_end - axis.Span();
      Require(is_given || room >= 0, "a window of ", axis.Span(), " does not fit into ", x);
      axis.output = is_given ? (*node.shape)[1 + i] : room / axis.stride + 1;
      Require(axis.output <= DivideUp(std::max<Extent>(room, 0), axis.stride) + 1, axis.output,
              " windows do not fit into ", x);
      shape[1 + i] = axis.output;
    }
    Require(node.shape == nullptr || *node.shape == shape, "the output's shape must be ", shape);
  }

  VaryingWindow window;
  Extents shape;  // Of the output.
};

// In one run.
struct Windows : Window {
  Windows(const Buffers& io, const VaryingWindow& window)
      : Window(WindowAt(window, io.variables)) {}

  int64_t input_pixels() const { return depth.input * height.input * width.input; }

  // Calls `visit` with each tap of an output pixel that lies inside the input, and the pixel there.
  // Returns how many taps lie inside the input or its padding.
  double ForEachTap(int64_t pixel, absl::FunctionRef<void(int64_t, int64_t)> visit) const {
    struct Range {
      int64_t position, begin, end;
    };
    double padded_taps = 1;
    const auto next = [&](const WindowAxis& axis) -> Range {
      const int64_t position = pixel % axis.output;
      pixel /= axis.output;
      const auto taps_before = [&](int64_t source) {
        const int64_t distance = std::max<int64_t>(source - axis.Source(position, 0), 0);
        return std::min(DivideUp(distance, axis.dilation), axis.kernel);
      };
      padded_taps *= static_cast<double>(taps_before(axis.input + axis.pad_end));
      return {position, taps_before(0), taps_before(axis.input)};
    };
    const Range w = next(width), h = next(height), d = next(depth);
    for (int64_t z = d.begin; z < d.end; ++z) {
      for (int64_t y = h.begin; y < h.end; ++y) {
        const int64_t plane = pixel * depth.input + depth.Source(d.position, z);
        const int64_t row = plane * height.input + height.Source(h.position, y);
        for (int64_t x = w.begin; x < w.end; ++x) {
          visit(Wrapping(z * height.kernel + y) * width.kernel + x,
                row * width.input + width.Source(w.position, x));
        }
      }
    }
    return padded_taps;
  }
};

// The workspace of a convolution that lies past its sums.
template <typename T>
T* PastSums(const Windows& window, const Buffers& io) {
  return reinterpret_cast<T*>(io.work<double>() + window.output_channels);
}

// w is [taps, C, O / groups].
template <typename T>
void Convolve(const Windows& window, const T* x, const T* w, const Buffers& io) {
  T* y = io.out<T>();
  const int64_t channels = window.input_channels;
  const int64_t depth = channels / window.groups, width = window.output_channels / window.groups;
  for (int64_t pixel = 0; pixel < window.output_pixels(); ++pixel, y += window.output_channels) {
    io.Poll();
    Sum<T>* sums = ClearSums<T>(io, window.output_channels);
    const auto add_tap = [&](int64_t tap, int64_t source) {
      for (int64_t group = 0; group < window.groups; ++group) {
        AddProduct(io, x + source * channels + group * depth,
                   w + (tap * channels + group * depth) * width, depth, width,
                   sums + group * width);
      }
    };
    if (channels > 0) window.ForEachTap(pixel, add_tap);
    std::copy_n(sums, window.output_channels, y);
  }
}

Kernel Conv(const Signature& node) {
  const ValueType& x = node.input(0);
  const ValueType& w = node.input(1);
  RequireType(w, x.element);
  Require(w.rank() == x.rank() && w.rank() > 2, "the weights ", w, " do not fit ", x);
  CheckedWindow checked(node, w.shape.Part(2), w.shape[0]);
  VaryingWindow& window = checked.window;
  window.groups = CheckedCount("group", node.attributes.Int("group", 1));
  const int64_t depth = w.shape[1], width = w.shape[0] / window.groups;
  Require(Product({{depth, window.groups}}) == window.input_channels &&
              width * window.groups == w.shape[0],
          "the weights ", w, " do not fit ", window.input_channels, " channels in ", window.groups,
          " groups");
  return WithFloatType(x, [&]<typename T>(T) -> Kernel {
    const auto run = [varying = window, depth, width](const Buffers& io) {
      const Windows window(io, varying);
      const int64_t taps = window.taps(), channels = window.input_channels;
      T* const packed = PastSums<T>(window, io);
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t o = 0; o < width; ++o) {
          io.Poll();
          const T* w = io.in<T>(1) + ((c / depth * width + o) * depth + c % depth) * taps;
          for (int64_t t = 0; t < taps; ++t) packed[(t * channels + c) * width + o] = w[t];
        }
      }
      Convolve(window, io.in<T>(0), packed, io);
    };
    return {{{x.element, checked.shape}},
            run,
            BytesOfSums(w.shape[0]) + w.bytes(),
            depth * window.taps()};
  });
}

// `pool` gets the windows, and the number of an output pixel.
template <typename Pool>
Kernel PoolPixels(const Signature& node, Type type, Pool pool) {
  const ValueType& x = node.input(0);
  const CheckedWindow checked(node, node.attributes.Ints("kernel_shape"),
                              x.shape[CheckedAxis(-1, x.rank())]);
  const auto run = [varying = checked.window, pool](const Buffers& io) {
    const Windows window(io, varying);
    for (int64_t pixel = 0; pixel < window.output_pixels(); ++pixel) {
      io.Poll();
      pool(window, pixel, io);
    }
  };
  return {{{type, checked.shape}},
          run,
          BytesOfSums(checked.window.input_channels),
          Product(node.attributes.Ints("kernel_shape"))};
}

// Combines the rows of `width` numbers that a window covers.
template <typename T, typename Combine>
void FoldWindow(const Windows& window, int64_t pixel, const Buffers& io, int64_t width, T initial,
                Combine combine) {
  T* y = io.out<T>() + pixel * width;
  std::fill_n(y, width, initial);
  window.ForEachTap(pixel, [&](int64_t, int64_t source) {
    io.Poll();
    std::transform(y, y + width, io.in<T>(0) + source * width, y, combine);
  });
}

Kernel MaxPool(const Signature& node) {
  const ValueType& x = node.input(0);
  if (x.element == Type::kBits) {
    return PoolPixels(node, x.element, [](const Windows& window, int64_t pixel, const Buffers& io) {
      FoldWindow(window, pixel, io, DivideUp(window.input_channels, 8), uint8_t{0}, std::bit_or());
    });
  }
  return WithFloatType(x, [&]<typename T>(T) {
    return PoolPixels(node, x.element, [](const Windows& window, int64_t pixel, const Buffers& io) {
      FoldWindow(window, pixel, io, window.input_channels, -std::numeric_limits<T>::infinity(),
                 [](T a, T b) { return Larger(a, b); });
    });
  });
}

Kernel AveragePool(const Signature& node) {
  const bool counts_padding = node.attributes.Int("count_include_pad") != 0;
  return WithFloatType(node.input(0), [&]<typename T>(T) {
    const auto pool = [counts_padding](const Windows& window, int64_t pixel, const Buffers& io) {
      const int64_t width = window.input_channels;
      double* sums = ClearSums<T>(io, width);
      double taps = 0;
      const double padded_taps = window.ForEachTap(pixel, [&](int64_t, int64_t source) {
        std::transform(sums, sums + width, io.in<T>(0) + source * width, sums, std::plus());
        ++taps;
      });
      const double divisor = std::max(counts_padding ? padded_taps : taps, 1.0);
      std::transform(sums, sums + width, io.out<T>() + pixel * width,
                     [&](double sum) { return static_cast<T>(sum / divisor); });
    };
    return PoolPixels(node, node.input(0).element, pool);
  });
}

// Which pixel of its image each result of a max pooling comes from.
Kernel MaxPoolIndices(const Signature& node) {
  return WithFloatType(node.input(0), [&]<typename T>(T) {
    const auto pool = [](const Windows& window, int64_t pixel, const Buffers& io) {
      const int64_t width = window.input_channels;
      for (int64_t c = 0; c < width; ++c) {
        const T* x = io.in<T>(0) + c;
        int64_t best = -1;
        window.ForEachTap(pixel, [&](int64_t, int64_t source) {
          io.Poll();
          if (best < 0 || x[source * width] > x[best * width]) best = source;
        });
        io.out<int64_t>()[pixel * width + c] = best < 0 ? 0 : best % window.input_pixels();
      }
    };
    return PoolPixels(node, Type::kInt64, pool);
  });
}

Kernel Binarize(const Signature& node) {
  const ValueType& x = node.input(0);
  RequireType(x, Type::kFloat32);
  const int64_t channels = x.shape[CheckedAxis(-1, x.rank())];
  Require(node.input(1) == ValueType{Type::kFloat32, {channels}} &&
              node.input(2) == ValueType{Type::kBool, {channels}},
          "the threshold ", node.input(1), " and mask ", node.input(2),
          " must be float32 and bool, with one element for each of ", channels, " channels");
  const bool inclusive = node.attributes.Int("inclusive") != 0;
  return {{{Type::kBits, x.shape}}, [count = x.count(), channels, inclusive](const Buffers& io) {
            const int64_t bytes = DivideUp(channels, 8);
            for (int64_t pixel = 0, pixels = io.At(count) / channels; pixel < pixels; ++pixel) {
              io.Poll();
              uint8_t* y = io.out<uint8_t>() + pixel * bytes;
              std::fill_n(y, bytes, 0);
              for (int64_t c = 0; c < channels; ++c) {
                const float x = io.in<float>(0)[pixel * channels + c];
                const float threshold = io.in<float>(1)[c];
                const bool above = inclusive ? x >= threshold : x > threshold;
                y[c / 8] |= (above == (io.in<uint8_t>(2)[c] != 0)) << (c % 8);
              }
            }
          }};
}

// Unpacks, and convolves in float, which is exact. Padding with p is padding x - p with 0, and
// adding p times the sum of the weights.
Kernel BinaryConv(const Signature& node) {
  const ValueType& x = node.input(0);
  const ValueType& w = node.input(1);
  RequireType(x, Type::kBits);
  RequireType(w, Type::kBits);
  Require(w.rank() == x.rank() && w.rank() > 2 && w.shape.back() == x.shape.back(), "the weights ",
          w, " do not fit ", x);
  const size_t second = node.has_input(2) ? 2 : 0;
  Require(node.input(second) == x, "the second bits ", node.input(second), " do not match ", x);
  const int64_t pad = node.attributes.Int("pad_value");
  Require(pad >= -1 && pad <= 1, "pad_value is ", pad, ", but must be 0, 1 or -1");
  const CheckedWindow checked(node, w.shape.Part(1, w.rank() - 1), w.shape[0]);

  const auto run = [varying = checked.window, second, pad, count = x.count()](const Buffers& io) {
    const Windows window(io, varying);
    const int64_t x_count = io.At(count);
    const int64_t channels = window.input_channels, width = window.output_channels;
    const int64_t depth = window.taps() * channels;
    const auto value = [&](size_t input, int64_t i) {
      io.Poll();
      const int64_t bit = i / channels * RoundUp(channels, 8) + i % channels;
      return (io.in<uint8_t>(input)[bit / 8] >> (bit % 8) & 1) * 2 - 1;
    };
    auto* const x = PastSums<float>(window, io);
    float* const w = x + x_count;
    float* const padding = w + depth * width;
    for (int64_t i = 0; i < x_count; ++i) x[i] = (value(0, i) + value(second, i)) * 0.5F - pad;
    for (int64_t o = 0; o < width; ++o) {
      padding[o] = 0;
      for (int64_t k = 0; k < depth; ++k) {
        w[k * width + o] = value(1, o * depth + k);
        padding[o] += pad * w[k * width + o];
      }
    }
    Convolve(window, x, w, io);
    for (int64_t i = 0; i < window.output_pixels() * width; ++i) {
      io.Poll();
      io.out<float>()[i] += padding[i % width];
    }
  };
  return {{{Type::kFloat32, checked.shape}},
          run,
          BytesOfSums(w.shape[0]) + (x.count() + w.count() + w.shape[0]) * sizeof(float),
          checked.window.taps() * checked.window.input_channels};
}

constexpr KernelEntry kKernels[] = {
    {QUERN_OP_MAT_MUL, MatMul},         {QUERN_OP_CONV, Conv},
    {QUERN_OP_MAX_POOL, MaxPool},       {QUERN_OP_AVERAGE_POOL, AveragePool},
    {"MaxPoolIndices", MaxPoolIndices}, {QUERN_OP_RESAMPLE, Resample},
    {QUERN_OP_BINARY_CONV, BinaryConv}, {QUERN_OP_BINARIZE, Binarize},
};

}  // namespace

std::span<const KernelEntry> ProductKernels() { return kKernels; }

}  // namespace quern::ops
