// The steps that make numbers from next to nothing: lists, counts and noise.

#include <algorithm>
#include <array>
#include <numeric>

#include "plugins/cpu_jit/steps/portable/conversions.h"
#include "plugins/cpu_jit/steps/portable/makers.h"

namespace quern::cpu_jit {
namespace {

struct Output {
  Output(Planner& planner, const Group& group)
      : type(planner.graph.type(group.outputs[0]).element),
        convert(ConverterOf(Type::kInt64, type, planner.machine())),
        start(planner.Refer(group.destination)) {}

  void Write(const RunContext& context, int64_t at, const int64_t* numbers, int64_t count) const {
    convert(numbers, context.At(start) + at * ElementSize(type), count);
  }

  Type type;
  Converter convert;
  Ref start;
};

class Literal : public StepOf<Literal> {
 public:
  Literal(Planner& planner, const Group& group)
      : values_(group.anchor->attributes.ExtentsOf("values")), output_(planner, group) {}

  void Resize(Sizing& sizing) override { sizing.Resize(values_); }

  Status Run(RunContext& context) const override {
    output_.Write(context, 0, values_.data(), std::ssize(values_));
    return OkStatus();
  }

 private:
  SizedShape values_;
  Output output_;
};

class Iota : public StepOf<Iota> {
 public:
  Iota(Planner& planner, const Group& group)
      : count_(Product(group.shape)), output_(planner, group) {}

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    context.ParallelRanges(count_, 8, [&](int64_t at, int64_t end) {
      for (std::array<int64_t, 256> numbers; at < end; at += std::ssize(numbers)) {
        const int64_t count = std::min(std::ssize(numbers), end - at);
        std::iota(numbers.begin(), numbers.begin() + count, at);
        output_.Write(context, at, numbers.data(), count);
      }
    });
    return OkStatus();
  }

 private:
  Size count_;
  Output output_;
};

class Noise : public StepOf<Noise> {
 public:
  Noise(Planner& planner, const Group& group)
      : count_(Product(group.shape)),
        counter_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)) {}

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    const uint64_t counter = *context.At<uint64_t>(counter_);
    auto* output = context.At<float>(output_);
    context.ParallelRanges(count_, 16, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        uint64_t z = (counter + i) * 0x9e3779b97f4a7c15;  // SplitMix64, as quern/ops.h says.
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        output[i] = (static_cast<float>(static_cast<int32_t>(z >> 41)) + 0.5F) * 0x1p-23F;
      }
    });
    return OkStatus();
  }

 private:
  Size count_;
  Ref counter_, output_;
};

}  // namespace

StepPtr MakeLiteral(Planner& planner, const Group& group) {
  return std::make_unique<Literal>(planner, group);
}

StepPtr MakeIota(Planner& planner, const Group& group) {
  return std::make_unique<Iota>(planner, group);
}

StepPtr MakeNoise(Planner& planner, const Group& group) {
  planner.requirements.implementation = "noise";
  return std::make_unique<Noise>(planner, group);
}

}  // namespace quern::cpu_jit
