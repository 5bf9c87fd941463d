// The steps that move elements: views, concatenation, padding and resampling.

#include <algorithm>
#include <utility>
#include <vector>

#include "plugins/common/in_place.h"
#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

class Copies : public StepOf<Copies> {
 public:
  // Both have one shape.
  void Add(Planner& planner, const Operand& to, const Operand& from) {
    const size_t size = ElementSize(planner.graph.type(to.value).element);
    copies_.emplace_back(to.shape, planner.Refer(to), to.strides, planner.Refer(from), from.strides,
                         size);
  }

  void Resize(Sizing& sizing) override {
    for (StridedCopy& copy : copies_) sizing.Resize(copy);
  }

  Status Run(RunContext& context) const override {
    for (const StridedCopy& copy : copies_) copy.Run(context);
    return OkStatus();
  }

 private:
  std::vector<StridedCopy> copies_;
};

// Nothing of the old tensor moves if the result is the same memory.
class UpdateSlice : public StepOf<UpdateSlice> {
 public:
  UpdateSlice(Planner& planner, const Group& group)
      : old_(planner.Refer(group.inputs[0])), result_(planner.Refer(group.destination)) {
    const Attributes& attributes = group.anchor->attributes;
    Operand slice = group.destination;
    slice.shape = group.inputs[1].shape;
    slice.offset += attributes.ExtentOf("start") * slice.strides[attributes.Int("axis")];
    whole_.Add(planner, group.destination, group.inputs[0]);
    update_.Add(planner, slice, group.inputs[1]);
  }

  void Resize(Sizing& sizing) override { sizing.Resize(whole_, update_); }

  Status Run(RunContext& context) const override {
    if (context.At(old_) != context.At(result_)) QUERN_TRY(whole_.Run(context));
    return update_.Run(context);
  }

 private:
  Ref old_, result_;
  Copies whole_, update_;
};

ExtentSplit SplitAtAxis(const Group& group) {
  const int64_t axis = group.anchor->attributes.Int("axis");
  return SplitAt(group.inputs[0].shape, axis, axis + 1);
}

class Resample : public StepOf<Resample> {
 public:
  Resample(Planner& planner, const Group& group)
      : split_(SplitAtAxis(group)),
        count_(group.inputs[1].shape[0]),
        taps_(group.inputs[1].shape[1]),
        input_(planner.Refer(group.inputs[0])),
        indices_(planner.Refer(group.inputs[1])),
        weights_(planner.Refer(group.inputs[2])),
        output_(planner.Refer(group.destination)) {}

  void Resize(Sizing& sizing) override { sizing.Resize(split_, count_, taps_); }

  Status Run(RunContext& context) const override {
    const int64_t inner = split_.inner;
    context.ParallelRanges(
        split_.outer * count_, 4 * inner * taps_, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            Blend(context.At<float>(input_) + row / count_ * split_.extent * inner,
                  context.At<int32_t>(indices_) + row % count_ * taps_,
                  context.At<float>(weights_) + row % count_ * taps_,
                  context.At<float>(output_) + row * inner);
          }
        });
    return OkStatus();
  }

 private:
  void Blend(const float* input, const int32_t* indices, const float* weights,
             float* output) const {
    using Four [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
    const int64_t inner = split_.inner;
    const int64_t taps = taps_;
    const auto one_by_one = [&]<typename Sum>(int64_t i, Sum /*type*/) {
      for (; i < inner; ++i) {
        Sum sum = 0;
        for (int64_t t = 0; t < taps; ++t) sum += weights[t] * input[indices[t] * inner + i];
        output[i] = static_cast<float>(sum);
      }
    };
    if (taps > kMaxSerialTerms) return one_by_one(0, double{});
    int64_t i = 0;
    for (; i + 4 <= inner; i += 4) {
      Four sum = {};
      for (int64_t t = 0; t < taps; ++t) {
        sum += weights[t] * *reinterpret_cast<const Four*>(input + indices[t] * inner + i);
      }
      *reinterpret_cast<Four*>(output + i) = sum;
    }
    one_by_one(i, float{});
  }

  SizedSplit split_;
  Size count_, taps_;
  Ref input_, indices_, weights_, output_;
};

}  // namespace

StepPtr MakeView(Planner& planner, const Group& group) {
  auto step = std::make_unique<Copies>();
  const ValueType& type = planner.graph.type(group.outputs[0]);
  if (type.element == Type::kBits) {
    const Extents bytes = {type.bytes()};
    step->Add(planner, Operand::Dense(group.outputs[0], bytes),
              Operand::Dense(group.inputs[0].value, bytes));
  } else {
    Operand from = group.inputs[0];
    from.strides = *from.StridesAs(group.shape);
    step->Add(planner, group.destination, from);
  }
  return step;
}

StepPtr MakeConcat(Planner& planner, const Group& group) {
  auto step = std::make_unique<Copies>();
  const std::vector<Operand> slots = SlotsOf(group);
  for (size_t i = 0; i < slots.size(); ++i) {
    const Operand& input = group.inputs[i];
    const bool in_place = input.value == slots[i].value && input.offset == slots[i].offset;
    if (!in_place) step->Add(planner, slots[i], input);
  }
  return step;
}

StepPtr MakePad(Planner& planner, const Group& group) {
  auto step = std::make_unique<Copies>();
  const Extents pads = group.anchor->attributes.ExtentsOf("pads");
  const size_t rank = group.shape.size();
  const Operand value = {group.inputs[1].value, {}, Extents(rank)};

  // Each axis in turn loses its two borders, which leaves the input's place.
  Operand rest = group.destination;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Extent inside = group.inputs[0].shape[axis];
    for (const auto& [first, count] :
         {std::pair(Extent(0), pads[axis]), std::pair(pads[axis] + inside, pads[rank + axis])}) {
      Operand border = rest;
      border.shape[axis] = count;
      border.offset += first * rest.strides[axis];
      if (count != 0) step->Add(planner, border, value);
    }
    rest.shape[axis] = inside;
    rest.offset += pads[axis] * rest.strides[axis];
  }
  step->Add(planner, rest, group.inputs[0]);
  return step;
}

StepPtr MakeUpdateSlice(Planner& planner, const Group& group) {
  return std::make_unique<UpdateSlice>(planner, group);
}

StepPtr MakeResample(Planner& planner, const Group& group) {
  return std::make_unique<Resample>(planner, group);
}

}  // namespace quern::cpu_jit
