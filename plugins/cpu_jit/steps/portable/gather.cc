// The steps that read where indices say.

#include <algorithm>
#include <cstring>
#include <string>

#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// Item j of a line comes from `stride` * indices[j] + `step` * j bytes into the source.
struct Picks {
  int64_t extent, stride, step, item_bytes;
};

// kBytes is 0 for items of any size.
template <typename Index, int64_t kBytes>
void GatherLine(const std::byte* from, const void* indices, std::byte* to, int64_t count,
                const Picks& given, IndexCheck& check) {
  const Picks picks = given;
  const int64_t bytes = kBytes > 0 ? kBytes : picks.item_bytes;
#pragma GCC unroll 4
  for (int64_t j = 0; j < count; ++j, from += picks.step) {
    int64_t index = static_cast<const Index*>(indices)[j];
    if (!check.Resolve(index, picks.extent)) return;
    std::memcpy(to + j * bytes, from + index * picks.stride, bytes);
  }
}

template <typename Index>
auto GatherLineOf(Extent bytes) {
  if (bytes == 1) return GatherLine<Index, 1>;
  if (bytes == 4) return GatherLine<Index, 4>;
  return bytes == 8 ? GatherLine<Index, 8> : GatherLine<Index, 0>;
}

// x is [outer, extent, inner]. The output is lines of items, so many lines for each outer place:
//   Gather                     one, of whole rows, always with the same indices
//   GatherElements, inner = 1  one, of elements
//   GatherElements otherwise   one for each place along the axis, of `inner` elements
class Gather : public StepOf<Gather> {
 public:
  Gather(Planner& planner, const Group& group)
      : name_(group.anchor->name),
        of_rows_(group.anchor->op == QUERN_OP_GATHER),
        split_(SplitFor(*group.anchor, group.inputs[0].shape)),
        count_(of_rows_ ? Product(group.inputs[1].shape)
                        : group.shape[group.anchor->attributes.Int("axis")]),
        element_size_(ElementSize(InputType(planner, group))),
        index_size_(ElementSize(InputType(planner, group, 1))),
        data_(planner.Refer(group.inputs[0])),
        indices_(planner.Refer(group.inputs[1])),
        output_(planner.Refer(group.destination)) {
    const Extent bytes = (of_rows_ ? split_.inner.extent() : Extent(1)) * element_size_;
    gather_ = index_size_ == 4 ? GatherLineOf<int32_t>(bytes) : GatherLineOf<int64_t>(bytes);
  }

  void Resize(Sizing& sizing) override { sizing.Resize(split_, count_); }

  Status Run(RunContext& context) const override {
    const bool is_across = !of_rows_ && split_.inner > 1;
    const int64_t lines = is_across ? int64_t{count_} : 1,
                  length = is_across ? split_.inner : count_;
    const int64_t row_bytes = split_.inner * element_size_;
    const Picks picks = {split_.extent, row_bytes, is_across ? element_size_ : 0,
                         of_rows_ ? row_bytes : element_size_};
    // A short source is then read all over, in an order that the processor cannot foresee.
    const int64_t source_bytes = picks.extent * row_bytes;
    const bool is_scattered = lines == 1 && source_bytes <= std::min<int64_t>(32 * length, 4096);
    const std::byte *data = context.At(data_), *indices = context.At(indices_);
    std::byte* output = context.At(output_);
    IndexCheck check;
    const auto gather = [&](int64_t at, int64_t end) {
      int64_t outer = at / length / lines, line = at / length % lines;
      for (int64_t first = at % length; at < end; first = 0) {
        const int64_t count = std::min(length - first, end - at);
        if (is_scattered) {
          const std::byte* next = data + (outer + 1) * source_bytes;
          for (int64_t i = 0; i < source_bytes; i += 64) __builtin_prefetch(next + i);
        }
        gather_(data + outer * source_bytes + first * picks.step,
                indices + (of_rows_ ? first : at) * index_size_, output + at * picks.item_bytes,
                count, picks, check);
        at += count;
        if (++line < lines) continue;
        line = 0;
        ++outer;
      }
    };
    context.ParallelRanges(split_.outer * lines * length, picks.item_bytes + 16, gather);
    return check.StatusFor(name_);
  }

 private:
  std::string name_;
  bool of_rows_;
  SizedSplit split_;
  Size count_;  // Of the places that stand for the axis.
  int64_t element_size_, index_size_;
  Ref data_, indices_, output_;
  decltype(&GatherLine<int32_t, 0>) gather_;
};

class FlatIndex : public StepOf<FlatIndex> {
 public:
  FlatIndex(Planner& planner, const Group& group)
      : name_(group.anchor->name),
        extents_(group.anchor->attributes.ExtentsOf("extents")),
        count_(Product(group.shape)),
        is_narrow_(InputType(planner, group) == Type::kInt32),
        indices_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)) {}

  void Resize(Sizing& sizing) override { sizing.Resize(extents_, count_); }

  Status Run(RunContext& context) const override {
    const int64_t axes = std::ssize(extents_);
    IndexCheck check;
    context.ParallelRanges(count_, 8 * axes + 8, [&](int64_t begin, int64_t end) {
      auto* __restrict output = context.At<uint64_t>(output_);
      const auto flatten = [&, axes, extents = extents_.data()](const auto* indices) {
        for (int64_t i = begin; i < end; ++i) {
          uint64_t place = 0;
          for (int64_t axis = 0; axis < axes; ++axis) {
            const int64_t extent = std::max<int64_t>(extents[axis], 0);
            int64_t index = indices[i * axes + axis];
            if (!check.Resolve(index, extent)) return;
            place = place * extent + index;
          }
          output[i] = place;
        }
      };
      is_narrow_ ? flatten(context.At<int32_t>(indices_)) : flatten(context.At<int64_t>(indices_));
    });
    return check.StatusFor(name_);
  }

 private:
  std::string name_;
  SizedShape extents_;
  Size count_;
  bool is_narrow_;
  Ref indices_, output_;
};

}  // namespace

StepPtr MakeGather(Planner& planner, const Group& group) {
  return std::make_unique<Gather>(planner, group);
}

StepPtr MakeFlatIndex(Planner& planner, const Group& group) {
  planner.requirements.implementation = "flat_index";
  return std::make_unique<FlatIndex>(planner, group);
}

}  // namespace quern::cpu_jit
