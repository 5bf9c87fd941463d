// Rows of a table that stays as narrow as its file has it. Few are read, so no code is generated.

#include <algorithm>
#include <span>
#include <string>

#include "plugins/cpu_jit/steps/conversion.h"
#include "plugins/cpu_jit/steps/narrow_operands.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

template <typename T>
T ElementOf(const std::byte* tensor, int64_t index) {
  return reinterpret_cast<const T*>(tensor)[index];
}

// A Converter for whole bytes of such numbers.
template <int kBits>
void Unpack(const void* from, void* to, int64_t count) {
  constexpr int kInByte = 8 / kBits;
  const auto* __restrict bytes = static_cast<const uint8_t*>(from);
  auto* __restrict levels = static_cast<float*>(to);
  for (int64_t i = 0; i < count / kInByte; ++i) {
#pragma GCC unroll 4
    for (int field = 0; field < kInByte; ++field) {
      levels[i * kInByte + field] =
          static_cast<float>(bytes[i] >> field * kBits & ((1 << kBits) - 1));
    }
  }
}

// A constant of the node, if it has that one.
struct Numbers {
  float At(int64_t index, float otherwise) const {
    if (bytes != nullptr) convert(bytes + index * element_bytes, &otherwise, 1);
    return otherwise;
  }

  const std::byte* bytes = nullptr;
  int64_t element_bytes = 0;
  Converter convert = nullptr;
};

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
    const auto numbers = [&](size_t input) -> Numbers {
      const ValueId value = group.anchor->input(input);
      if (value == kNoValue) return {};
      const Type type = planner.graph.type(value).element;
      return {planner.Refer(group.inputs[input]).constant, static_cast<int64_t>(ElementSize(type)),
              ConverterFor(planner.machine().isa, type)};
    };
    table_ = numbers(1);
    scales_ = numbers(2);
    zeros_ = numbers(3);
    if (operands_.bits < 8) table_.convert = operands_.bits == 4 ? Unpack<4> : Unpack<2>;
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
    table_.convert(table_.bytes + row * operands_.row_bytes, output, depth_);
    const int64_t size = operands_.blocks > 1 ? operands_.block_size : depth_;
    const auto common_zero = static_cast<float>(operands_.zero);
    for (int64_t first = 0, block = row * operands_.blocks; first < depth_;
         first += size, ++block) {
      const float scale = scales_.At(block, 1), zero = zeros_.At(block, 0);
      for (float& x : std::span(output + first, std::min(size, depth_ - first))) {
        x = (x - common_zero - zero) * scale;
      }
    }
  }

  std::string name_;
  NarrowOperands operands_;
  bool has_long_indices_;
  int64_t rows_, depth_;
  Size count_;
  Ref indices_, output_;
  Numbers table_, scales_, zeros_;
};

}  // namespace

StepPtr MakeNarrowGather(Planner& planner, const Group& group) {
  return std::make_unique<NarrowGather>(planner, group);
}

}  // namespace quern::cpu_jit
