// Operators that no formula on the canonical ones can express.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "quern/ops.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/kernels/kernel.h"
#include "runtime/reference/resize_table.h"

namespace quern::ops {
namespace {

TensorType CountType() { return {Type::kInt64, {}}; }

// (bool x) -> its true elements' coordinates [rank, size], padded with 0, and their count.
Kernel NonZeroIndices(const Signature& node) {
  const ValueType& flags = node.input(0);
  RequireType(flags, Type::kBool);
  const ValueType coordinates = {Type::kInt64, {flags.rank(), flags.count()}};
  return {{coordinates, CountType()}, [x = flags](const Buffers& io) {
            const Dims shape = io.At(x.shape);
            const int64_t size = Product(shape);
            io.Clear(io.out(), x.rank() * size * sizeof(int64_t));
            int64_t count = 0;
            for (int64_t i = 0; i < size; ++i) {
              io.Poll();
              if (io.in<uint8_t>(0)[i] == 0) continue;
              for (int64_t axis = x.rank() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
                io.out<int64_t>()[axis * size + count] = rest % shape[axis];
              }
              ++count;
            }
            *io.out<int64_t>(1) = count;
          }};
}

// Of two boxes, each given by two opposite corners.
float IntersectionOverUnion(const float* a, const float* b) {
  float intersection = 1, a_area = 1, b_area = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    intersection *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
    a_area *= a_high - a_low;
    b_area *= b_high - b_low;
  }
  return intersection > 0 ? intersection / (a_area + b_area - intersection) : 0;
}

// (corners [B, N, 4], scores [B, C, N], overlap threshold, optional score threshold) -> at most
// `limit` triples for each image and class, padded with 0, and their count.
Kernel SelectBoxes(const Signature& node) {
  const ValueType& scores = node.input(1);
  const bool has_floor = node.has_input(3);
  for (size_t index = 0; index < (has_floor ? 4 : 3); ++index) {
    RequireType(node.input(index), Type::kFloat32);
    Require(index < 2 || node.input(index).count() == 1, "a threshold is ", node.input(index));
  }
  Require(scores.rank() == 3 && Unify(node.input(0).shape, {scores.shape[0], scores.shape[2], 4}),
          "the boxes ", node.input(0), " do not fit the scores ", scores);
  const Extent most = std::clamp<Extent>(node.attributes.ExtentOf("limit"), 0, scores.shape[2]);
  const ValueType triples = {Type::kInt64, {scores.shape[0] * scores.shape[1] * most, 3}};

  const auto run = [shape = scores.shape, most, has_floor](const Buffers& io) {
    const int64_t classes = io.At(shape[1]), boxes = io.At(shape[2]), limit = io.At(most);
    const int64_t lists = limit > 0 ? io.At(shape[0]) * classes : 0;
    auto* y = io.out<int64_t>();
    auto* const order = io.work<int64_t>();
    for (int64_t list = 0; list < lists; ++list) {
      const float* corners = io.in<float>(0) + list / classes * boxes * 4;
      const float* score = io.in<float>(1) + list * boxes;
      int64_t candidates = 0;
      for (int64_t box = 0; box < boxes; ++box) {
        io.Poll();
        if (has_floor ? score[box] > *io.in<float>(3) : !IsNan(score[box]))
          order[candidates++] = box;
      }
      std::sort(order, order + candidates, [&](int64_t a, int64_t b) {
        io.Poll();
        return score[a] != score[b] ? score[a] > score[b] : a < b;
      });
      for (int64_t next = 0, kept = 0; next < candidates && kept < limit; ++next) {
        io.Poll();
        const int64_t box = order[next];
        const auto overlaps = [&](int64_t other) {
          return IntersectionOverUnion(corners + 4 * box, corners + 4 * other) > *io.in<float>(2);
        };
        if (std::any_of(order, order + kept, overlaps)) continue;
        order[kept++] = box;
        for (const int64_t coordinate : {list / classes, list % classes, box}) *y++ = coordinate;
      }
    }
    *io.out<int64_t>(1) = (y - io.out<int64_t>()) / 3;
    std::fill(y, io.out<int64_t>() + 3 * lists * limit, 0);
  };
  return {{triples, CountType()}, run, scores.shape[2] * sizeof(int64_t), most.hint()};
}

// (x [N, W]) -> for each distinct row where it first occurs, for each row which distinct one it is,
// and how often each occurs, all [N] and padded with 0; and their count. With `sorted`.
Kernel DistinctRows(const Signature& node) {
  const ValueType& x = node.input(0);
  Require(x.rank() == 2, "the input ", x, " is no matrix");
  const bool sorted = node.attributes.Int("sorted") != 0;
  const auto is_below = WithWideType(x.element, []<typename T>(T) {
    return +[](Type type, const void* x, int64_t i, int64_t j) {
      const T a = LoadOne<T>(type, x, i), b = LoadOne<T>(type, x, j);
      return a < b || (IsNan(b) && !IsNan(a));
    };
  });
  const auto run = [shape = x.shape, type = x.element, sorted, is_below](const Buffers& io) {
    const int64_t rows = io.At(shape[0]), width = io.At(shape[1]);
    const auto compare = [&](int64_t a, int64_t b) {
      io.Poll();
      for (int64_t i = 0; i < width; ++i) {
        if (is_below(type, io.in(0), a * width + i, b * width + i)) return -1;
        if (is_below(type, io.in(0), b * width + i, a * width + i)) return 1;
      }
      return 0;
    };
    auto *const order = io.work<int64_t>(), *const first_equal = order + rows;
    std::iota(order, order + rows, 0);
    std::sort(order, order + rows,
              [&](int64_t a, int64_t b) { return std::pair(compare(a, b), a) < std::pair(0, b); });
    for (int64_t i = 0; i < rows; ++i) {
      const bool repeats = i > 0 && compare(order[i - 1], order[i]) == 0;
      first_equal[order[i]] = repeats ? first_equal[order[i - 1]] : order[i];
    }

    auto *const firsts = io.out<int64_t>(0), *const which = io.out<int64_t>(1);
    std::fill_n(firsts, rows, 0);
    std::fill_n(io.out<int64_t>(2), rows, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < rows; ++i) {
      io.Poll();
      const int64_t row = sorted ? order[i] : i;
      if (first_equal[row] == row) firsts[which[row] = count++] = row;
      ++io.out<int64_t>(2)[which[row] = which[first_equal[row]]];
    }
    *io.out<int64_t>(3) = count;
  };
  const ValueType list = {Type::kInt64, {x.shape[0]}};
  return {{list, list, list, CountType()}, run, 2 * list.bytes()};
}

// The two pixels around a point on one axis, and their weights.
struct Neighbours {
  Neighbours(float point, int64_t extent) {
    if (!(point >= -1 && point <= static_cast<float>(extent))) return;
    point = std::max(point, 0.0F);
    index[0] = std::min(static_cast<int64_t>(point), extent - 1);
    index[1] = std::min(index[0] + 1, extent - 1);
    weight[1] = index[0] < index[1] ? point - static_cast<float>(index[0]) : 0;
    weight[0] = 1 - weight[1];
  }

  int64_t index[2] = {};
  float weight[2] = {};
};

// (x [N, H, W, C], each region's corner (x, y) [R, 2], its size [R, 2], its image [R]) ->
// [R, `pooled_shape`..., C], as in RoiAlign. With `samples` for each axis of a bin, and `max`.
Kernel PoolRegions(const Signature& node) {
  static constexpr int64_t kMostSamples = 4096;
  const ValueType& x = node.input(0);
  const ValueType pairs = {Type::kFloat32, {node.input(3).count(), 2}};
  const auto is_pairs = [&](const ValueType& type) {
    return type.element == pairs.element && Unify(type.shape, pairs.shape);
  };
  RequireType(x, Type::kFloat32);
  RequireType(node.input(3), Type::kInt64);
  Require(x.rank() == 4 && x.shape[1] > 0 && x.shape[2] > 0 && is_pairs(node.input(1)) &&
              is_pairs(node.input(2)),
          "the regions ", node.input(1), " do not fit ", x);
  const Shape& bins = node.PerAxis("pooled_shape", 2);
  const Extents pooled = {pairs.shape[0], bins[0], bins[1], x.shape[3]};
  const int64_t samples = node.attributes.Int("samples");
  const bool takes_max = node.attributes.Int("max") != 0;

  const auto run = [input = x.shape, pooled, samples, takes_max](const Buffers& io) {
    const int64_t height = io.At(input[1]), width = io.At(input[2]), channels = io.At(input[3]);
    const Dims shape = io.At(pooled);
    for (int64_t bin = 0; bin < shape[0] * shape[1] * shape[2]; ++bin) {
      io.Poll();
      const int64_t region = bin / shape[2] / shape[1];
      const int64_t image = CheckedIndex(io.in<int64_t>(3)[region], io.At(input[0]));
      const int64_t place[] = {bin % shape[2], bin / shape[2] % shape[1]};  // Across, then down.
      float begin[2], step[2];
      int64_t count[2];
      for (int axis = 0; axis < 2; ++axis) {
        const float size = io.in<float>(2)[2 * region + axis] / shape[2 - axis];
        const float wanted = samples > 0 ? samples : std::fmax(std::ceil(size), 0.0F);
        Require(wanted <= kMostSamples, "a bin needs more than ", kMostSamples, " samples across");
        count[axis] = static_cast<int64_t>(wanted);
        step[axis] = size / wanted;
        begin[axis] = io.in<float>(1)[2 * region + axis] + place[axis] * size + step[axis] / 2;
      }
      auto* y = io.work<double>();  // A bin may have millions of samples.
      const int64_t total = count[0] * count[1];
      std::fill_n(y, channels, takes_max && total > 0 ? -HUGE_VALF : 0);
      for (int64_t sample = 0; sample < total; ++sample) {
        io.Poll();
        const auto [row, column] = std::div(sample, count[0]);
        const Neighbours across(begin[0] + column * step[0], width);
        const Neighbours down(begin[1] + row * step[1], height);
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t pixel =
              (image * height + down.index[corner / 2]) * width + across.index[corner % 2];
          const float* values = io.in<float>(0) + pixel * channels;
          const float weight = down.weight[corner / 2] * across.weight[corner % 2];
          const double share = static_cast<double>(weight) / total;
          for (int64_t c = 0; c < channels; ++c) {
            const float value = weight != 0 ? values[c] : 0;  // It may be infinite or NaN.
            y[c] = takes_max ? std::max<double>(y[c], weight * value) : y[c] + share * value;
          }
        }
      }
      std::copy_n(y, channels, io.out<float>() + bin * channels);
    }
  };
  return {{{Type::kFloat32, pooled}}, run, x.shape[3] * sizeof(double), 16};
}

// By elimination with partial pivoting, which overwrites the matrix.
double Determinant(const Buffers& io, double* a, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n && product != 0; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(a[i * n + k]) > std::abs(a[pivot * n + k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(a + k * n, a + (k + 1) * n, a + pivot * n);
    product *= pivot == k ? a[k * n + k] : -a[k * n + k];
    for (int64_t i = k + 1; i < n; ++i) {
      io.Poll();
      const double factor = a[i * n + k] / a[k * n + k];
      for (int64_t j = k; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
    }
  }
  return product;
}

Kernel Det(const Signature& node) {
  const ValueType& x = node.input(0);
  Require(IsFloat(x.element) && x.rank() >= 2 && Unify(x.shape.back(), x.shape.end()[-2]),
          "the input ", x, " does not hold square matrices of floats");
  const ValueType output = {x.element, x.shape.Part(0, x.rank() - 2)};
  const int64_t n = x.shape.back();
  const auto run = [type = x.element, matrices = output.count(), n](const Buffers& io) {
    for (int64_t i = 0; i < io.At(matrices); ++i) {
      io.Poll();
      Load(type, io.in(0), {i * n * n}, std::span(io.work<double>(), n * n));
      StoreOne(Determinant(io, io.work<double>(), n), type, io.out(), i);
    }
  };
  return {{output}, run, n * n * sizeof(double), Product({{n, n, n}})};
}

float Uniform(uint64_t counter) {
  uint64_t z = counter * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (static_cast<float>(z >> 41) + 0.5F) * 0x1p-23F;
}

Kernel Noise(const Signature& node) {
  RequireType(node.input(0), Type::kInt64);
  Require(node.input(0).count() == 1, "the counter is ", node.input(0));
  const ValueType output = {Type::kFloat32, node.output_shape()};
  return {{output}, [count = output.count()](const Buffers& io) {
            uint64_t counter = *io.in<uint64_t>(0);
            for (float& y : std::span(io.out<float>(), io.At(count))) {
              io.Poll();
              y = Uniform(counter++);
            }
          }};
}

Kernel Literal(const Signature& node) {
  const ValueType output = {node.to, node.output_shape()};
  const Extents values = node.PerAxis("values", output.count());
  return {{output}, [type = node.to, values](const Buffers& io) {
            for (int64_t i = 0; const Extent value : values)
              StoreOne(io.At(value), type, io.out(), i++);
          }};
}

Kernel Iota(const Signature& node) {
  const ValueType output = {node.to, node.output_shape()};
  return {{output}, [type = node.to, count = output.count()](const Buffers& io) {
            for (int64_t i = 0, end = io.At(count); i < end; ++i) {
              io.Poll();
              StoreOne(i, type, io.out(), i);
            }
          }};
}

Kernel MakeResizeTable(const Signature& node) {
  const ResizeFilter filter(node.attributes);
  const Extents& shape = node.output_shape();
  const Extent input = CheckedExtent("input", node.attributes.ExtentOf("input"), 1);
  Require(shape.size() == 2 && shape[0] > 0, "the table's shape is ", shape);
  const auto run = [filter, input, shape, scale = node.attributes.Float("scale"),
                    type = node.to](const Buffers& io) {
    ResizedAxis axis = {io.At(input), io.At(shape[0]), scale};
    if (!(axis.scale > 0)) axis.scale = static_cast<double>(axis.output) / axis.input;
    const int64_t taps = io.At(shape[1]);
    Require(taps == filter.TapsFor(axis.scale), "the table has ", taps, " taps");
    const std::span indices(io.work<double>(), taps), weights(io.work<double>() + taps, taps);
    for (int64_t i = 0; i < axis.output; ++i) {
      io.Poll();
      filter.FillRow(axis, i, indices, weights);
      Store<double>(weights, type, io.out(0), {i * taps});
      Store<double>(indices, Type::kInt32, io.out(1), {i * taps});
    }
  };
  return {{{node.to, shape}, {Type::kInt32, shape}}, run, 2 * shape[1] * sizeof(double)};
}

constexpr KernelEntry kKernels[] = {
    {"NonZeroIndices", NonZeroIndices},
    {"SelectBoxes", SelectBoxes},
    {"DistinctRows", DistinctRows},
    {"PoolRegions", PoolRegions},
    {"Det", Det},
    {QUERN_OP_NOISE, Noise},
    {QUERN_OP_LITERAL, Literal},
    {QUERN_OP_IOTA, Iota},
    {kResizeTableOp, MakeResizeTable},
};

}  // namespace

std::span<const KernelEntry> RareKernels() { return kKernels; }

}  // namespace quern::ops
