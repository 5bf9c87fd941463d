// Operators that move elements without looking at them.

#include <algorithm>
#include <cstring>

#include "base/ir/operator_table.h"
#include "quern/ops.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/kernels/kernel.h"
#include "runtime/reference/kernels/walk.h"

namespace quern::ops {
namespace {

size_t MovedSize(const ValueType& x) {
  if (x.element == Type::kBits) Unsupported(x.element);
  return ElementSize(x.element);
}

// A transposition goes in strips, so that each cache line that it reads is used up.
template <int64_t size>
void CopyElements(const Buffers& io, Walk walk, const std::byte* from, std::byte* to) {
  constexpr int64_t kStrip = 16;
  const Walk::Axis column = walk.TakeDenseAxis(0);
  const Walk::Axis row = walk.row();
  walk.ForEachRow([=, &io](const Walk::Offsets& at) {
    if (row.strides[0] == 1 && row.strides[1] == 1) {
      io.Copy(from + at[0] * size, row.extent * size, to + at[1] * size);
      return;
    }
    for (int64_t begin = 0; begin < row.extent; begin += kStrip) {
      const int64_t end = std::min(begin + kStrip, row.extent);
      for (int64_t j = 0; j < column.extent; ++j) {
        io.Poll();
        for (int64_t i = begin; i < end; ++i) {
          std::memcpy(to + (at[1] + j * column.strides[1] + i * row.strides[1]) * size,
                      from + (at[0] + j + i * row.strides[0]) * size, size);
        }
      }
    }
  });
}

// Between two strided tensors, whose elements have `size` bytes.
void CopyStrided(const Buffers& io, const Dims& shape, size_t size, const std::byte* from,
                 const Dims& from_strides, std::byte* to, const Dims& to_strides) {
  if (Product(shape) == 0) return;
  const Walk walk(shape, {{from_strides, to_strides}});
  if (size == 1) CopyElements<1>(io, walk, from, to);
  if (size == 2) CopyElements<2>(io, walk, from, to);
  if (size == 4) CopyElements<4>(io, walk, from, to);
  if (size == 8) CopyElements<8>(io, walk, from, to);
}

Kernel ViewOf(const Signature& node, const Extents& shape, Extent offset, const Extents& strides) {
  const ValueType& x = node.input(0);
  const ValueType output = {x.element, shape};
  const size_t size = MovedSize(x);
  if (output.count() > 0) {
    const auto is_near = [](Extent place) { return std::abs(place.hint() / 2) <= kMaxElements; };
    bool inside = is_near(offset);
    Extent lowest = offset, highest = offset;
    for (size_t axis = 0; inside && axis < shape.size(); ++axis) {
      Require(shape[axis] > 0 && shape[axis] <= kMaxElements, shape, " is no shape");
      const Extent reach = Product(Extents{strides[axis], shape[axis] - 1});
      inside = is_near(reach);
      if (inside) (strides[axis] < 0 ? lowest : highest) += reach;
    }
    Require(inside && lowest >= 0 && highest < x.count(), "a view of shape ", shape,
            " with offset ", offset, " and strides ", strides, " reaches outside of ", x);
  }
  return {{output}, [shape, offset, strides, size](const Buffers& io) {
            const Dims dims = io.At(shape);
            CopyStrided(io, dims, size, io.in(0) + io.At(offset) * size, io.At(strides), io.out(),
                        StridesOf(dims));
          }};
}

const Extents& ShapeOfSameRank(const Signature& node) {
  Require(node.output_shape().size() == node.input(0).shape.size(), "the shape ",
          node.output_shape(), " has another rank than ", node.input(0));
  return node.output_shape();
}

Kernel View(const Signature& node) {
  const Extents& shape = node.output_shape();
  return ViewOf(node, shape, node.attributes.ExtentOf("offset"),
                node.PerAxis("strides", shape.size()));
}

Kernel Transpose(const Signature& node) {
  const ValueType& x = node.input(0);
  const Shape perm = node.PerAxis("perm", x.rank());
  const Extents dense = DenseStrides(x.shape);
  Extents shape, strides;
  for (const int64_t axis : perm) {
    Require(axis >= 0 && axis < x.rank() && std::ranges::count(perm, axis) == 1, "perm is ", perm,
            ", but must name each axis once");
    shape.push_back(x.shape[axis]);
    strides.push_back(dense[axis]);
  }
  return ViewOf(node, shape, 0, strides);
}

Kernel Slice(const Signature& node) {
  const ValueType& x = node.input(0);
  const Extents starts = node.PerAxis("starts", x.rank()), steps = node.PerAxis("steps", x.rank());
  Extents strides = DenseStrides(x.shape);
  Extent offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    Require(starts[axis] >= 0 && starts[axis] <= x.shape[axis], starts, " lies outside of ", x);
    offset += starts[axis] * strides[axis];
    strides[axis] = Product(Extents{strides[axis], steps[axis]});
  }
  return ViewOf(node, ShapeOfSameRank(node), offset, strides);
}

Kernel Expand(const Signature& node) {
  const ValueType& x = node.input(0);
  const Extents& shape = ShapeOfSameRank(node);
  Require(BroadcastShapes(x.shape, shape) == shape, x, " cannot be broadcast to ", shape);
  Extents strides = DenseStrides(x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1) strides[axis] = 0;
  }
  return ViewOf(node, shape, 0, strides);
}

Kernel CopyAs(const Signature& node, const ValueType& output) {
  const ValueType& x = node.input(0);
  Require(Unify(output.count(), x.count()) && Unify(output.bytes(), x.bytes()), x,
          " cannot be read as ", output);
  return {{output},
          [size = x.bytes()](const Buffers& io) { io.Copy(io.in(0), io.At(size), io.out()); }};
}

Kernel Reshape(const Signature& node) {
  const ValueType& x = node.input(0);
  const Extents& shape = node.output_shape();
  Require(x.element != Type::kBits || (!shape.empty() && shape.back() == x.shape.back()),
          "packed bits must keep their last axis, but ", x, " is reshaped to ", shape);
  return CopyAs(node, {x.element, shape});
}

Kernel BitCast(const Signature& node) { return CopyAs(node, {node.to, node.input(0).shape}); }

Kernel Concat(const Signature& node) {
  const int axis = node.Axis();
  ValueType output = node.input(0);
  const size_t size = MovedSize(output);
  Extents lengths;
  Extent total = 0;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueType& x = node.input(index);
    if (x.rank() == output.rank()) output.shape[axis] = x.shape[axis];
    Require(x.element == output.element && Unify(x.shape, output.shape), node.input(0), " and ", x,
            " cannot be joined along axis ", axis);
    lengths.push_back(x.shape[axis]);
    total = std::min<Extent>(total + x.shape[axis], kMaxElements + 1);
  }
  output.shape[axis] = total;
  return {{output},
          [parts = SplitAt(output.shape, axis, axis + 1), lengths, size](const Buffers& io) {
            const AxisSplit split = io.At(parts);
            std::byte* y = io.out();
            for (int64_t row = 0; row < split.outer; ++row) {
              for (size_t index = 0; index < lengths.size(); ++index) {
                const size_t bytes = io.At(lengths[index]) * split.inner * size;
                y = io.Copy(io.in(index) + row * bytes, bytes, y);
              }
            }
          }};
}

Kernel UpdateSlice(const Signature& node) {
  const ValueType& x = node.input(0);
  const ValueType& update = node.input(1);
  const int axis = node.Axis();
  const Extent start = CheckedExtent("start", node.attributes.ExtentOf("start"));
  Extents fitting = x.shape;
  if (update.rank() == x.rank()) fitting[axis] = update.shape[axis];
  Require(update.element == x.element && Unify(update.shape, fitting) &&
              start + fitting[axis] <= x.shape[axis],
          update, " does not fit into ", x, " from ", start, " on along axis ", axis);
  return {{x}, [shape = x.shape, fitting, axis, start, size = MovedSize(x)](const Buffers& io) {
            const Dims whole = io.At(shape), part = io.At(fitting), strides = StridesOf(whole);
            if (io.out() != io.in(0)) io.Copy(io.in(0), Product(whole) * size, io.out());
            CopyStrided(io, part, size, io.in(1), StridesOf(part),
                        io.out() + io.At(start) * strides[axis] * size, strides);
          }};
}

Kernel Pad(const Signature& node) {
  ValueType output = node.input(0);
  const Extents growth = node.PerAxis("pads", 2 * output.shape.size());
  RequireType(node.input(1), output.element);
  Require(node.input(1).count() == 1, "the padding value is ", node.input(1), ", not one element");
  for (size_t i = 0; i < growth.size(); ++i) {
    output.shape[i % output.rank()] += CheckedExtent("a pad", growth[i]);
  }
  const auto run = [inner = node.input(0).shape, outer = output.shape, growth,
                    size = MovedSize(output)](const Buffers& io) {
    const Dims part = io.At(inner), whole = io.At(outer), strides = StridesOf(whole);
    CopyStrided(io, whole, size, io.in(1), {}, io.out(), strides);
    int64_t offset = 0;
    for (size_t axis = 0; axis < inner.size(); ++axis)
      offset += io.At(growth[axis]) * strides[axis];
    CopyStrided(io, part, size, io.in(0), StridesOf(part), io.out() + offset * size, strides);
  };
  return {{output}, run};
}

void RequireIndices(const ValueType& indices) {
  Require(indices.element == Type::kInt64 || indices.element == Type::kInt32, "the indices are ",
          indices, ", but must be int32 or int64");
}

int64_t IndexAt(Type type, const void* indices, int64_t i) {
  if (type == Type::kInt32) return static_cast<const int32_t*>(indices)[i];
  return static_cast<const int64_t*>(indices)[i];
}

Kernel Gather(const Signature& node) {
  const ValueType& x = node.input(0);
  const ValueType& indices = node.input(1);
  RequireIndices(indices);
  const int axis = node.Axis();
  Extents shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return {{{x.element, shape}},
          [parts = SplitAt(x.shape, axis, axis + 1), type = indices.element,
           index_count = indices.count(), element_size = MovedSize(x)](const Buffers& io) {
            const AxisSplit split = io.At(parts);
            const int64_t count = io.At(index_count);
            const size_t size = split.inner * element_size;
            std::byte* y = io.out();
            for (int64_t outer = 0; outer < split.outer; ++outer) {
              for (int64_t i = 0; i < count; ++i) {
                const int64_t index = CheckedIndex(IndexAt(type, io.in(1), i), split.extent);
                y = io.Copy(io.in(0) + (outer * split.extent + index) * size, size, y);
              }
            }
          }};
}

// (indices [..., K]) -> int64 [...]: where each tuple lies in a row-major tensor of K `extents`.
Kernel FlatIndex(const Signature& node) {
  const ValueType& indices = node.input(0);
  RequireIndices(indices);
  const Extents bounds = node.PerAxis("extents", indices.shape[CheckedAxis(-1, indices.rank())]);
  const Extents shape = indices.shape.Part(0, indices.rank() - 1);
  return {{{Type::kInt64, shape}},
          [bounds, type = indices.element, tuples = Product(shape)](const Buffers& io) {
            const Dims extents = io.At(bounds);
            for (int64_t i = 0, read = 0, count = io.At(tuples); i < count; ++i) {
              io.Poll();
              uint64_t flat = 0;
              for (const int64_t extent : std::span(extents).first(bounds.size())) {
                const int64_t index = IndexAt(type, io.in(0), read++);
                flat = flat * extent + CheckedIndex(index, std::max<int64_t>(extent, 0));
              }
              io.out<uint64_t>()[i] = flat;
            }
          }};
}

// Of a matrix, some of whose rows are updated.
struct Scattering {
  // Calls `body` with the offsets of each update, and of the row that it goes to.
  void ForEachUpdate(const Buffers& io, absl::FunctionRef<void(int64_t, int64_t)> body) const {
    const int64_t height = io.At(rows), length = io.At(width);
    for (int64_t i = 0, count = io.At(updates); i < count; ++i) {
      io.Poll();
      body(i * length, CheckedIndex(io.in<int64_t>(1)[i], height) * length);
    }
  }
  void CopyMatrix(const Buffers& io) const {
    io.Copy(io.in(0), io.At(rows) * io.At(width) * ElementSize(element), io.out());
  }

  Type element;
  Extent rows, width, updates;
};

// The rows that are updated are held in T meanwhile, so that a long sum is rounded only once.
template <typename T>
Kernel ScatterAndReduce(const ValueType& matrix, const Scattering& x, std::string_view reduction) {
  T (*combine)(T, T) = nullptr;
  if (reduction == "add") combine = [](T a, T b) -> T { return Wrapping(a) + Wrapping(b); };
  if (reduction == "mul") combine = [](T a, T b) -> T { return Wrapping(a) * Wrapping(b); };
  if (reduction == "max") combine = Larger<T>;
  if (reduction == "min") combine = Smaller<T>;
  if (combine == nullptr) Unsupported("the reduction ", reduction);
  const auto run = [x, combine](const Buffers& io) {
    const size_t width = io.At(x.width);
    const auto wide = [&](int64_t row) { return std::span(io.work<T>() + row, width); };
    x.CopyMatrix(io);
    x.ForEachUpdate(io, [&](int64_t /*update*/, int64_t row) {
      Load<T>(x.element, io.in(0), {row}, wide(row));
    });
    x.ForEachUpdate(io, [&](int64_t update, int64_t row) {
      for (T& result : wide(row)) {
        io.Poll();
        result = combine(result, LoadOne<T>(x.element, io.in(2), update++));
      }
    });
    x.ForEachUpdate(io, [&](int64_t /*update*/, int64_t row) {
      Store<T>(wide(row), x.element, io.out(), {row});
    });
  };
  return {{matrix}, run, matrix.count() * sizeof(T)};
}

// (x [ROWS, W], int64 rows [N], updates [N, W]) -> x with those rows updated, by `reduction`.
Kernel ScatterRows(const Signature& node) {
  const ValueType& matrix = node.input(0);
  const Extent rows = node.input(1).count();
  const size_t size = MovedSize(matrix);
  RequireType(node.input(1), Type::kInt64);
  Require(matrix.rank() == 2 && node.input(2).element == matrix.element &&
              Unify(node.input(2).shape, {rows, matrix.shape[1]}),
          "the updates ", node.input(2), " do not fit ", rows, " rows of ", matrix);

  const Scattering x = {matrix.element, matrix.shape[0], matrix.shape[1], rows};
  const std::string_view reduction = node.attributes.Text("reduction", "none");
  if (reduction != "none") {
    return WithWideType(x.element,
                        [&]<typename T>(T) { return ScatterAndReduce<T>(matrix, x, reduction); });
  }
  return {{matrix}, [x, size](const Buffers& io) {
            const size_t bytes = io.At(x.width) * size;
            x.CopyMatrix(io);
            x.ForEachUpdate(io, [&](int64_t update, int64_t row) {
              io.Copy(io.in(2) + update * size, bytes, io.out() + row * size);
            });
          }};
}

constexpr KernelEntry kKernels[] = {
    {QUERN_OP_RESHAPE, Reshape}, {QUERN_OP_VIEW, View},
    {kTransposeOp, Transpose},   {kSliceOp, Slice},
    {kExpandOp, Expand},         {QUERN_OP_CONCAT, Concat},
    {QUERN_OP_PAD, Pad},         {QUERN_OP_GATHER, Gather},
    {"FlatIndex", FlatIndex},    {QUERN_OP_UPDATE_SLICE, UpdateSlice},
    {"BitCast", BitCast},        {"ScatterRows", ScatterRows},
};

}  // namespace

std::span<const KernelEntry> MovementKernels() { return kKernels; }

}  // namespace quern::ops
