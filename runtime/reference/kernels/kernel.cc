#include "runtime/reference/kernels/kernel.h"

#include <algorithm>

#include "base/ir/operator_table.h"

namespace quern::ops {
namespace {

constexpr std::span<const KernelEntry> (*kFamilies[])() = {MovementKernels, ProductKernels,
                                                           AxisKernels, RareKernels};

constexpr KernelEntry kAnyElementwise = {"", PrepareElementwise};

// About a millisecond's worth, if the pages are new.
constexpr size_t kBytesPerPoll = size_t{1} << 20;

}  // namespace

AxisSplit Buffers::At(const ExtentSplit& split) const {
  return {At(split.outer), At(split.extent), At(split.inner)};
}

Dims Buffers::At(const Extents& list) const {
  Require(list.size() <= QUERN_MAX_RANK, list, " has too many axes");
  Dims dims;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = axis < list.size() ? At(list[axis]) : 1;
  }
  return dims;
}

std::byte* Buffers::Copy(const std::byte* from, size_t size, std::byte* to) const {
  for (size_t done = 0; done < size; done += kBytesPerPoll) {
    Poll();
    std::copy_n(from + done, std::min(kBytesPerPoll, size - done), to + done);
  }
  return to + size;
}

void Buffers::Clear(void* memory, size_t size) const {
  for (size_t done = 0; done < size; done += kBytesPerPoll) {
    Poll();
    std::fill_n(static_cast<char*>(memory) + done, std::min(kBytesPerPoll, size - done), 0);
  }
}

const ValueType& Signature::input(size_t index) const {
  Require(has_input(index), "input ", index, " is missing");
  return *inputs[index];
}

bool Signature::varies() const {
  const auto shape_varies = [](const ValueType* x) { return x != nullptr && x->shape.varies(); };
  return std::ranges::any_of(inputs, shape_varies) || (shape != nullptr && shape->varies()) ||
         std::ranges::any_of(attributes, &Extents::varies, &Attribute::varying);
}

const Extents& Signature::output_shape() const {
  Require(shape != nullptr, "the attribute \"shape\" is missing");
  return *shape;
}

Extents Signature::PerAxis(std::string_view name, size_t count) const {
  Extents numbers = attributes.ExtentsOf(name);
  Require(numbers.size() == count, name, " is ", numbers, ", but must have ", count, " numbers");
  return numbers;
}

int Signature::Axis() const {
  return CheckedAxis(CheckedCount("axis", attributes.Int("axis", -1), 0), input(0).rank());
}

const KernelEntry* FindKernel(std::string_view op) {
  if (FamilyOf(op) == Family::kElementwise) return &kAnyElementwise;
  for (const auto family : kFamilies) {
    for (const KernelEntry& entry : family()) {
      if (entry.op == op) return &entry;
    }
  }
  return nullptr;
}

std::vector<std::string_view> ListKernels() {
  std::vector<std::string_view> ops;
  for (const OperatorSchema& schema : OperatorSchemas()) {
    if (schema.family == Family::kElementwise) ops.push_back(schema.name);
  }
  for (const auto family : kFamilies) {
    for (const KernelEntry& entry : family()) ops.push_back(entry.op);
  }
  return ops;
}

Extents BroadcastShapes(const Extents& a, const Extents& b) {
  if (a.size() < b.size()) return BroadcastShapes(b, a);
  Extents result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Extent& extent = result[a.size() - b.size() + axis];
    Require(extent == 1 || b[axis] == 1 || Unify(extent, b[axis]), "the shapes ", a, " and ", b,
            " cannot be broadcast together");
    if (extent == 1) extent = b[axis];
  }
  return result;
}

void RequireType(const ValueType& tensor, Type element) {
  Require(tensor.element == element, "an input is ", tensor, ", but must be ", element);
}

}  // namespace quern::ops
