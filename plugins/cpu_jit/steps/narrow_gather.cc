// Rows of a table that stays as narrow as its file has it. Few are read, so no code is generated.

#include <algorithm>
#include <bit>
#include <string>

#include "base/ir/float16.h"
#include "plugins/cpu_jit/steps/narrow_operands.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

template <typename T>
T ElementOf(const std::byte* tensor, int64_t index) {
  return reinterpret_cast<const T*>(tensor)[index];
}

float NumberOf(const std::byte* tensor, Type type, int64_t index) {
  switch (type) {
    case Type::kFloat16:
      return static_cast<float>(ElementOf<Float16>(tensor, index));
    case Type::kBfloat16:
      return std::bit_cast<float>(uint32_t{ElementOf<uint16_t>(tensor, index)} << 16);
    case Type::kInt8:
      return ElementOf<int8_t>(tensor, index);
    case Type::kUint8:
      return ElementOf<uint8_t>(tensor, index);
    default:
      return ElementOf<float>(tensor, index);
  }
}

class NarrowGather : public StepOf<NarrowGather> {
 public:
  NarrowGather(Planner& planner, const Group& group)
      : name_(group.anchor->name),
        operands_(planner.graph, *group.anchor),
        has_long_indices_(planner.graph.type(group.inputs[0].value).element == Type::kInt64),
        rows_(group.inputs[1].shape[0]),
        depth_(planner.graph.shape(group.anchor->outputs[0]).back()),
        count_(Product(group.inputs[0].shape)),
        indices_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)) {
    const auto bytes = [&](size_t input) {
      return group.anchor->input(input) != kNoValue ? planner.Refer(group.inputs[input]).constant
                                                    : nullptr;
    };
    table_ = bytes(1);
    scales_ = bytes(2);
    zeros_ = bytes(3);
  }

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    const auto index = [&, indices = context.At(indices_)](int64_t i) {
      return has_long_indices_ ? ElementOf<int64_t>(indices, i) : ElementOf<int32_t>(indices, i);
    };
    for (int64_t i = 0; i < count_; ++i) {
      if (index(i) < -rows_ || index(i) >= rows_) {
        return Error(QUERN_OUT_OF_RANGE, "node \"", name_, "\": the index ", index(i),
                     " is out of range for an axis of ", rows_);
      }
    }
    context.ParallelRanges(count_, 4 * depth_, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Widen(index(i) + (index(i) < 0 ? rows_ : 0), context.At<float>(output_) + i * depth_);
      }
    });
    return OkStatus();
  }

 private:
  void Widen(int64_t row, float* output) const {
    const std::byte* numbers = table_ + row * operands_.row_bytes;
    const int bits = operands_.bits;
    const int64_t size = operands_.blocks > 1 ? operands_.block_size : depth_;
    for (int64_t first = 0, block = row * operands_.blocks; first < depth_;
         first += size, ++block) {
      const float scale = scales_ != nullptr ? NumberOf(scales_, operands_.scales.type, block) : 1;
      const float zero = zeros_ != nullptr ? NumberOf(zeros_, operands_.zeros.type, block) : 0;
      for (int64_t k = first; k < std::min(first + size, depth_); ++k) {
        const float level =
            bits >= 8
                ? NumberOf(numbers, operands_.weights.type, k)
                : static_cast<float>(ElementOf<uint8_t>(numbers, k * bits / 8) >> (k * bits % 8) &
                                     ((1 << bits) - 1));
        output[k] = (level - static_cast<float>(operands_.zero) - zero) * scale;
      }
    }
  }

  std::string name_;
  NarrowOperands operands_;
  bool has_long_indices_;
  int64_t rows_, depth_;
  Size count_;
  Ref indices_, output_;
  const std::byte *table_, *scales_, *zeros_;
};

}  // namespace

StepPtr MakeNarrowGather(Planner& planner, const Group& group) {
  return std::make_unique<NarrowGather>(planner, group);
}

}  // namespace quern::cpu_jit
