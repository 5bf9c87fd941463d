#include "plugins/cpu_jit/steps/copy.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/intrinsics.h"

namespace quern::cpu_jit {
namespace {

template <typename T>
void CopyEach(void* to, MatrixStrides to_strides, const void* from, MatrixStrides from_strides,
              int64_t rows, int64_t columns) {
  constexpr int64_t kRepeats = 32 / sizeof(T);  // Of a broadcast element, in two vector stores.
  if (columns < 4 && columns < rows) {          // The longer loop goes inside.
    std::swap(rows, columns);
    std::swap(to_strides.row, to_strides.column);
    std::swap(from_strides.row, from_strides.column);
  }
  for (int64_t row = 0; row < rows; ++row) {
    T* target = static_cast<T*>(to) + row * to_strides.row;
    const T* source = static_cast<const T*>(from) + row * from_strides.row;
    int64_t column = 0;
    if (from_strides.column == 0 && to_strides.column == 1 && columns >= kRepeats) {
      T value;
      std::memcpy(&value, source, sizeof(T));
      std::array<T, kRepeats> repeats;
      repeats.fill(value);
      for (; column + kRepeats <= columns; column += kRepeats) {
        std::memcpy(target + column, repeats.data(), sizeof(repeats));
      }
    }
    for (; column < columns; ++column) {
      std::memcpy(target + column * to_strides.column, source + column * from_strides.column,
                  sizeof(T));
    }
  }
}

using Four [[gnu::vector_size(16)]] = float;

Four LoadFour(const float* from) {
  Four four;
  std::memcpy(&four, from, sizeof(four));
  return four;
}

void StoreFour(float* to, Four four) { std::memcpy(to, &four, sizeof(four)); }

void TransposeFour(Four& a, Four& b, Four& c, Four& d) {
  const Four ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  b = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  c = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  d = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

// to[row][column] = from[column][row], in strips of one cache line of the target's rows.
void Transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride, int64_t rows,
               int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t strip = 0; strip < whole_columns; strip += 16) {
    const int64_t end = std::min(strip + 16, whole_columns);
    for (int64_t row = 0; row < whole_rows; row += 4) {
      for (int64_t column = strip; column < end; column += 4) {
        const float* source = from + column * from_stride + row;
        Four a = LoadFour(source);
        Four b = LoadFour(source + from_stride);
        Four c = LoadFour(source + 2 * from_stride);
        Four d = LoadFour(source + 3 * from_stride);
        TransposeFour(a, b, c, d);
        float* target = to + row * to_stride + column;
        StoreFour(target, a);
        StoreFour(target + to_stride, b);
        StoreFour(target + 2 * to_stride, c);
        StoreFour(target + 3 * to_stride, d);
      }
    }
  }
  CopyEach<float>(to + whole_columns, {to_stride, 1}, from + whole_columns * from_stride,
                  {1, from_stride}, whole_rows, columns - whole_columns);
  CopyEach<float>(to + whole_rows * to_stride, {to_stride, 1}, from + whole_rows, {1, from_stride},
                  rows - whole_rows, columns);
}

// The same for an image's three planes. Each store spills into the next pixel, before that is
// written.
void Interleave(float* to, const float* from, int64_t plane, int64_t pixels) {
  int64_t pixel = 0;
  for (; pixel + 4 < pixels; pixel += 4) {
    Four a = LoadFour(from + pixel);
    Four b = LoadFour(from + plane + pixel);
    Four c = LoadFour(from + 2 * plane + pixel);
    Four d = c;
    TransposeFour(a, b, c, d);
    StoreFour(to + 3 * pixel, a);
    StoreFour(to + 3 * pixel + 3, b);
    StoreFour(to + 3 * pixel + 6, c);
    StoreFour(to + 3 * pixel + 9, d);
  }
  CopyEach<float>(to + 3 * pixel, {3, 1}, from + pixel, {1, plane}, pixels - pixel, 3);
}

void Interleave(uint8_t* to, const uint8_t* from, int64_t plane, int64_t pixels) {
  const int64_t done = InterleaveMost(to, from, plane, pixels);
  CopyEach<uint8_t>(to + 3 * done, {3, 1}, from + done, {1, plane}, pixels - done, 3);
}

}  // namespace

void CopyMatrix(void* to, MatrixStrides to_strides, const void* from, MatrixStrides from_strides,
                int64_t rows, int64_t columns, size_t element_size) {
  const auto size = static_cast<int64_t>(element_size);
  if (to_strides.column == 1 && from_strides.column == 1) {
    if (to_strides.row == columns && from_strides.row == columns) columns *= std::exchange(rows, 1);
    if (columns * size >= 32) {
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(static_cast<std::byte*>(to) + row * to_strides.row * size,
                    static_cast<const std::byte*>(from) + row * from_strides.row * size,
                    columns * size);
      }
      return;
    }
  }
  if (size == sizeof(float) && to_strides.column == 1 && from_strides.row == 1) {
    auto* target = static_cast<float*>(to);
    const auto* source = static_cast<const float*>(from);
    if (columns == 3 && to_strides.row == 3)
      return Interleave(target, source, from_strides.column, rows);
    return Transpose(target, to_strides.row, source, from_strides.column, rows, columns);
  }
  if (size == 1 && columns == 3 && to_strides.row == 3 && to_strides.column == 1 &&
      from_strides.row == 1) {
    return Interleave(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from),
                      from_strides.column, rows);
  }
  const auto copy = size == 1   ? CopyEach<uint8_t>
                    : size == 2 ? CopyEach<uint16_t>
                    : size == 4 ? CopyEach<uint32_t>
                                : CopyEach<uint64_t>;
  copy(to, to_strides, from, from_strides, rows, columns);
}

void Collapse(Extents& shape, std::vector<Extents>& strides) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Extents& list) {
                         return list[kept - 1] == list[axis] * shape[axis];
                       });
    if (joins) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Extents& list : strides) list[kept - 1] = list[axis];
  }
  const size_t missing = kept < 2 ? 2 - kept : 0;
  shape.resize(kept);
  shape.insert(shape.begin(), missing, 1);
  for (Extents& list : strides) {
    list.resize(kept);
    list.insert(list.begin(), missing, 0);
  }
}

StridedCopy::StridedCopy(Extents shape, Ref to, Extents to_strides, Ref from, Extents from_strides,
                         size_t element_size)
    : to_(to), from_(from), element_size_(static_cast<int64_t>(element_size)) {
  std::vector<Extents> strides = {std::move(to_strides), std::move(from_strides)};
  Collapse(shape, strides);

  // The matrices' rows go along the source's innermost axis, so that a transposition uses all of
  // each cache line, or else along the longer of the two axes before the columns.
  const size_t rows = shape.size() - 2;
  size_t best = std::ranges::find(strides[1], Extent(1)) - strides[1].begin();
  if (best > rows) best = rows > 0 && shape[rows - 1].hint() > shape[rows].hint() ? rows - 1 : rows;
  std::swap(shape[best], shape[rows]);
  for (Extents& list : strides) std::swap(list[best], list[rows]);
  shape_ = shape;
  strides_ = {strides[0], strides[1]};
}

void StridedCopy::Run(RunContext& context) const {
  const size_t rank = shape_.size();
  const std::span matrices = std::span(shape_).first(rank - 2);
  const int64_t rows = shape_[rank - 2];
  const int64_t columns = shape_[rank - 1];
  if (columns == 0) return;
  context.ParallelRanges(
      Product(matrices) * rows, columns * element_size_, [&](int64_t at, int64_t end) {
        while (at < end) {
          const int64_t count = std::min(rows - at % rows, end - at);
          const auto start = [&](const Ref& ref, const Shape& strides) {
            return context.At(ref) + element_size_ * (OffsetOf(at / rows, matrices, strides) +
                                                      at % rows * strides[rank - 2]);
          };
          CopyMatrix(start(to_, strides_[0]), {strides_[0][rank - 2], strides_[0][rank - 1]},
                     start(from_, strides_[1]), {strides_[1][rank - 2], strides_[1][rank - 1]},
                     count, columns, element_size_);
          at += count;
        }
      });
}

}  // namespace quern::cpu_jit
