// The coordinates of the true elements. Threads first count those of their parts, which tells each
// where its results begin, and then write them.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kChunk = 2048;

int64_t CountTrue(const uint8_t* flags, int64_t count) {
  constexpr int64_t kMostInAByte = 224;  // Whole vectors.
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += kMostInAByte) {
    uint8_t part = 0;
    for (int64_t i = first, end = std::min(first + kMostInAByte, count); i < end; ++i) {
      part += flags[i] != 0;
    }
    total += part;
  }
  return total;
}

// Lists the places of a chunk's true elements, without a branch for each, and counts them.
int64_t ListTrue(const uint8_t* flags, int64_t count, int32_t* places) {
  constexpr int64_t kGroup = 16;
  int64_t found = 0;
  const auto note = [&](int64_t i) {
    places[found] = static_cast<int32_t>(i);
    found += flags[i] != 0;
  };
  int64_t first = 0;
  for (; first + kGroup <= count; first += kGroup) {
    uint64_t words[2];
    std::memcpy(words, flags + first, kGroup);
    if ((words[0] | words[1]) == 0) continue;
#pragma GCC unroll 16
    for (int64_t i = 0; i < kGroup; ++i) note(first + i);
  }
  for (; first < count; ++first) note(first);
  return found;
}

class NonZero : public StepOf<NonZero> {
 public:
  NonZero(Planner& planner, const Group& group)
      : shape_(group.inputs[0].shape),
        fills_rest_(group.anchor->attributes.Int("leaves_rest") == 0),
        input_(planner.Refer(group.inputs[0])),
        coordinates_(OutputOf(planner, group, 0)),
        total_(OutputOf(planner, group, 1)),
        count_true_(Vectorized<CountTrue>(planner.machine())) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(shape_);
    size_ = Product(shape_);
    parts_ = std::min(DivideUp(4 * size_, kBytesWorthAThread), 4 * sizing.threads);
    starts_.offset = sizing.workspace.BookShared(8 * (parts_ + 1));
  }

  Status Run(RunContext& context) const override {
    const auto* flags = context.At<uint8_t>(input_);
    auto* starts = context.At<int64_t>(starts_);
    auto* coordinates = context.At<int64_t>(coordinates_);
    const auto begin = [&](int64_t part) { return size_ * part / parts_; };
    starts[0] = 0;
    context.Parallel(parts_, [&](int64_t part, std::byte* /*workspace*/) {
      starts[part + 1] = count_true_(flags + begin(part), begin(part + 1) - begin(part));
    });
    if (context.cancelled()) return OkStatus();
    std::partial_sum(starts, starts + parts_ + 1, starts);
    const int64_t total = *context.At<int64_t>(total_) = starts[parts_];
    if (shape_.empty()) return OkStatus();

    context.Parallel(parts_, [&](int64_t part, std::byte* /*workspace*/) {
      Write(flags, begin(part), begin(part + 1), coordinates + starts[part]);
      const int64_t from = std::max(total, begin(part)), to = begin(part + 1);
      for (size_t axis = 0; fills_rest_ && from < to && axis < shape_.size(); ++axis) {
        std::fill_n(coordinates + axis * size_ + from, to - from, 0);
      }
    });
    return OkStatus();
  }

 private:
  // Those in one row share all but their last coordinate.
  void Write(const uint8_t* flags, int64_t begin, int64_t end, int64_t* y) const {
    const int64_t last = std::ssize(shape_) - 1, width = shape_[last];
    int32_t places[kChunk + 1];
    for (int64_t first = begin; first < end; first += kChunk) {
      const int64_t found = ListTrue(flags + first, std::min(kChunk, end - first), places);
      for (int64_t i = 0, next = 0; i < found; i = next) {
        int64_t row = (first + places[i]) / width;
        const int64_t row_start = row * width - first;
        int64_t* columns = y + last * size_;
        for (; next < found && places[next] - row_start < width; ++next) {
          columns[next] = places[next] - row_start;
        }
        for (int64_t axis = last; axis-- > 0; row /= shape_[axis]) {
          std::fill_n(y + axis * size_ + i, next - i, row % shape_[axis]);
        }
      }
      y += found;
    }
  }

  SizedShape shape_;
  bool fills_rest_;
  Ref input_, coordinates_, total_;
  Ref starts_;  // Of each part's results.
  decltype(&CountTrue) count_true_;
  int64_t size_ = 0, parts_ = 0;
};

}  // namespace

StepPtr MakeNonZero(Planner& planner, const Group& group) {
  planner.requirements.implementation = "non_zero";
  return std::make_unique<NonZero>(planner, group);
}

}  // namespace quern::cpu_jit
