// Operators that turn each line along some axes into another line, or into one number.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "quern/ops.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::ops {
namespace {

// The lines along the attribute "axes", as far as preparing needs them.
struct CheckedLines {
  explicit CheckedLines(const Signature& node) : x(node.input(0)), reduced(x.shape) {
    if (x.element == Type::kBits) Unsupported(x.element);
    const Shape& axes = node.attributes.Ints("axes");
    int64_t begin = 0, end = 0;
    for (const int64_t axis : axes) {
      Require(axis >= end && axis < x.rank(), "the axes ", axes, " must ascend within ", x);
      if (end == 0) begin = axis;
      end = axis + 1;
      reduced[axis] = 1;
    }
    split = SplitAt(x.shape, begin, end);
    Require(SplitAt(reduced, begin, end).extent == 1, "the axes ", axes, " are not adjacent");
  }

  // Of the workspace that holds one.
  Extent bytes() const { return split.extent * sizeof(double); }

  ValueType x;
  Extents reduced;
  ExtentSplit split;
};

// The same in one run.
struct Lines {
  int64_t count() const { return split.outer * split.inner; }

  // In a tensor whose lines are `length` long.
  Line At(int64_t line, int64_t length) const {
    return {line / split.inner * length * split.inner + line % split.inner, split.inner};
  }

  // Into the start of the workspace.
  template <typename T>
  std::span<T> Read(const Buffers& io, int64_t line) const {
    const std::span<T> values(io.work<T>(), split.extent);
    ForEachPart(io, line, [&](Line part, size_t begin, size_t count) {
      Load<T>(element, io.in(0), part, values.subspan(begin, count));
    });
    return values;
  }

  template <typename T>
  void Write(const Buffers& io, int64_t line, std::span<const T> values) const {
    ForEachPart(io, line, [&](Line part, size_t begin, size_t count) {
      Store<T>(values.subspan(begin, count), element, io.out(), part);
    });
  }

  // Cuts a line into parts of at most a few milliseconds, and polls between them.
  template <typename Visit>
  void ForEachPart(const Buffers& io, int64_t line, Visit visit) const {
    constexpr int64_t kPart = 1 << 16;
    const Line whole = At(line, split.extent);
    for (int64_t begin = 0; begin < split.extent; begin += kPart) {
      io.Poll();
      visit(Line{whole.start + begin * whole.step, whole.step}, begin,
            std::min(kPart, split.extent - begin));
    }
  }

  Type element;
  AxisSplit split;
};

// Visits the elements of a line in order, and polls, as one line may be a whole tensor.
template <typename T, typename Visit>
void ForEach(const Buffers& io, std::span<T> line, Visit visit) {
  for (T& x : line) {
    io.Poll();
    visit(x);
  }
}

// `transform` changes a line in place.
template <typename T, typename Transform>
Kernel MapLines(const CheckedLines& checked, Transform transform) {
  return {{checked.x},
          [element = checked.x.element, split = checked.split, transform](const Buffers& io) {
            const Lines lines = {element, io.At(split)};
            for (int64_t line = 0; line < lines.count(); ++line) {
              const std::span<T> values = lines.Read<T>(io, line);
              transform(io, values);
              lines.Write<T>(io, line, values);
            }
          },
          checked.bytes()};
}

template <typename T, typename Result>
Kernel ReduceLines(const CheckedLines& checked, Type type,
                   std::function<Result(const Buffers&, std::span<T>)> reduce) {
  return {{{type, checked.reduced}},
          [element = checked.x.element, split = checked.split, type,
           reduce = std::move(reduce)](const Buffers& io) {
            const Lines lines = {element, io.At(split)};
            for (int64_t line = 0; line < lines.count(); ++line) {
              StoreOne(reduce(io, lines.Read<T>(io, line)), type, io.out(), line);
            }
          },
          checked.bytes()};
}

template <typename T>
T Plus(T a, T b) {
  return Wrapping(a) + Wrapping(b);
}

template <typename T>
T Times(T a, T b) {
  return Wrapping(a) * Wrapping(b);
}

template <typename T>
T Highest(Type type) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::numeric_limits<T>::infinity();
  } else {
    return type == Type::kBool ? 1 : std::numeric_limits<T>::max() >> (64 - 8 * ElementSize(type));
  }
}

template <typename T>
T Lowest(Type type) {
  return std::is_signed_v<T> ? -Highest<T>(type) - 1 : 0;
}

Kernel Reduce(const Signature& node) {
  const CheckedLines lines(node);
  const Type type = lines.x.element;
  return WithWideType(type, [&]<typename T>(T) {
    std::pair<T, T (*)(T, T)> fold = {0, Plus<T>};
    if (node.op == QUERN_OP_REDUCE_MAX) fold = {Lowest<T>(type), Larger<T>};
    if (node.op == QUERN_OP_REDUCE_MIN) fold = {Highest<T>(type), Smaller<T>};
    if (node.op == "ProductOver") fold = {1, Times<T>};
    const bool divides =
        node.op == QUERN_OP_REDUCE_MEAN && (IsFloat(type) || lines.split.extent > 0);
    return ReduceLines<T, T>(lines, type, [fold, divides](const Buffers& io, std::span<T> line) {
      T total = fold.first;
      ForEach(io, line, [&](T x) { total = fold.second(total, x); });
      return divides ? total / static_cast<T>(line.size()) : total;
    });
  });
}

// NaN ranks above everything.
template <typename T>
bool RanksBelow(T a, T b) {
  return a < b || (IsNan(b) && !IsNan(a));
}

// With `largest` and `last`, which breaks ties. As in NumPy, NaN wins either way.
Kernel ArgExtreme(const Signature& node) {
  const CheckedLines lines(node);
  Require(lines.split.extent > 0, "an empty axis of ", lines.x, " has no extreme element");
  const bool largest = node.attributes.Int("largest") != 0;
  const bool last = node.attributes.Int("last") != 0;
  return WithWideType(lines.x.element, [&]<typename T>(T) {
    return ReduceLines<T, int64_t>(lines, Type::kInt64,
                                   [largest, last](const Buffers& io, std::span<T> x) {
                                     const auto beats = [&](T a, T b) {
                                       return !IsNan(b) && (IsNan(a) || (largest ? a > b : a < b));
                                     };
                                     int64_t best = 0;
                                     for (int64_t i = 1; i < std::ssize(x); ++i) {
                                       io.Poll();
                                       if (last ? !beats(x[best], x[i]) : beats(x[i], x[best]))
                                         best = i;
                                     }
                                     return best;
                                   });
  });
}

CheckedLines FloatLines(const Signature& node) {
  if (!IsFloat(node.input(0).element)) Unsupported(node.input(0).element);
  return CheckedLines(node);
}

Kernel Softmax(const Signature& node) {
  return MapLines<double>(FloatLines(node), [](const Buffers& io, std::span<double> line) {
    double largest = line.front(), sum = 0;
    ForEach(io, line, [&](double x) { largest = std::max(largest, x); });
    ForEach(io, line, [&](double& x) { sum += x = std::exp(x - largest); });
    ForEach(io, line, [&](double& x) { x /= sum; });
  });
}

Kernel Normalize(const Signature& node) {
  const double epsilon = node.attributes.Float("epsilon");
  const bool centered = node.attributes.Int("centered", 1) != 0;
  return MapLines<double>(
      FloatLines(node), [epsilon, centered](const Buffers& io, std::span<double> line) {
        const auto count = static_cast<double>(line.size());
        double sum = 0, squares = 0;
        if (centered) ForEach(io, line, [&](double x) { sum += x; });
        const double mean = sum / count;
        ForEach(io, line, [&](double x) { squares += (x - mean) * (x - mean); });
        const double deviation = std::sqrt(squares / count + epsilon);
        ForEach(io, line, [&](double& x) { x = (x - mean) / deviation; });
      });
}

// Running sums, or with `product` products; `exclusive` and `reverse` are as in CumSum.
Kernel Accumulate(const Signature& node) {
  const CheckedLines lines(node);
  const bool product = node.attributes.Int("product") != 0;
  const bool exclusive = node.attributes.Int("exclusive") != 0;
  const bool reverse = node.attributes.Int("reverse") != 0;
  return WithWideType(lines.x.element, [&]<typename T>(T) {
    return MapLines<T>(lines, [product, exclusive, reverse](const Buffers& io, std::span<T> line) {
      T total = product ? 1 : 0;
      for (size_t i = 0; i < line.size(); ++i) {
        io.Poll();
        T& x = line[reverse ? line.size() - 1 - i : i];
        const T before = total;
        total = product ? Times(total, x) : Plus(total, x);
        x = exclusive ? before : total;
      }
    });
  });
}

// The `k` first of each line in order, and their places. With `largest`; ties keep their order.
Kernel TopK(const Signature& node) {
  const CheckedLines checked(node);
  const Extent count = node.attributes.ExtentOf("k");
  const bool largest = node.attributes.Int("largest") != 0;
  Require(count >= 0 && count <= checked.split.extent, "k is ", count, ", but the axis has ",
          checked.split.extent);
  Extents shape = checked.reduced;
  shape[node.PerAxis("axes", 1)[0]] = count;
  const std::vector<ValueType> outputs = {{checked.x.element, shape}, {Type::kInt64, shape}};
  return WithWideType(checked.x.element, [&]<typename T>(T) -> Kernel {
    const auto run = [element = checked.x.element, split = checked.split, count,
                      largest](const Buffers& io) {
      const Lines lines = {element, io.At(split)};
      const int64_t k = io.At(count);
      const std::span order(io.work<int64_t>() + lines.split.extent, lines.split.extent);
      for (int64_t line = 0; line < lines.count(); ++line) {
        const std::span<T> x = lines.Read<T>(io, line);
        std::iota(order.begin(), order.end(), 0);
        std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t a, int64_t b) {
          io.Poll();
          if (RanksBelow(x[a], x[b])) return !largest;
          return RanksBelow(x[b], x[a]) ? largest : a < b;
        });
        const Line to = lines.At(line, k);
        for (int64_t i = 0; i < k; ++i) {
          io.Poll();
          StoreOne(x[order[i]], lines.element, io.out(0), to.start + i * to.step);
          io.out<int64_t>(1)[to.start + i * to.step] = order[i];
        }
      }
    };
    return {outputs, run, 2 * checked.bytes()};
  });
}

constexpr KernelEntry kKernels[] = {
    {QUERN_OP_REDUCE_MAX, Reduce},   {QUERN_OP_REDUCE_MEAN, Reduce},
    {QUERN_OP_REDUCE_MIN, Reduce},   {QUERN_OP_REDUCE_SUM, Reduce},
    {"ProductOver", Reduce},         {QUERN_OP_SOFTMAX, Softmax},
    {QUERN_OP_NORMALIZE, Normalize}, {"ArgExtremeOver", ArgExtreme},
    {"AccumulateOver", Accumulate},  {"TopKOver", TopK},
};

}  // namespace

std::span<const KernelEntry> AxisKernels() { return kKernels; }

}  // namespace quern::ops
