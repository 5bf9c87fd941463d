// Non-maximum suppression. Each image and class has a list of boxes, which one thread goes through
// from the highest score down. It keeps a box unless it overlaps one that is kept, and compares it
// with a block of those at a time. The lists' results are then moved together.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "plugins/cpu_jit/steps/portable/keys.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "plugins/cpu_jit/steps/portable/ranking.h"

namespace quern::cpu_jit {
namespace {

constexpr Order kByScore(/*largest_first=*/true, /*nan_first=*/false);

struct Box {
  explicit Box(const float* corners) {
    for (int axis = 0; axis < 2; ++axis) {
      const bool is_flipped = corners[axis + 2] < corners[axis];
      low[axis] = corners[axis + 2 * is_flipped];
      high[axis] = corners[axis + 2 * !is_flipped];
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  float low[2], high[2], area;
};

struct Boxes {
  static constexpr int64_t kSize = 32;

  // The places that are still free repeat the first box, which changes no answer.
  void Put(int64_t place, const Box& box) {
    for (int64_t i = place, end = place == 0 ? kSize : place + 1; i < end; ++i) {
      low[0][i] = box.low[0];
      low[1][i] = box.low[1];
      high[0][i] = box.high[0];
      high[1][i] = box.high[1];
      area[i] = box.area;
    }
  }

  float low[2][kSize], high[2][kSize], area[kSize];
};

// Whether its intersection over union with any of the others is above the threshold.
bool Overlaps(const Box& given, const Boxes* blocks, int64_t count, float threshold) {
  const Box box = given;
  for (const Boxes* others = blocks; count > 0; count -= Boxes::kSize, ++others) {
    int32_t any = 0;
    for (int64_t i = 0; i < Boxes::kSize; ++i) {
      const auto side = [&](int axis) {
        const float high = others->high[axis][i], low = others->low[axis][i];
        return std::max(std::min(box.high[axis], high) - std::max(box.low[axis], low), 0.F);
      };
      const float shared = side(0) * side(1);
      const float ratio = shared / (box.area + others->area[i] - shared);
      any |= (shared > 0 ? ratio : 0) > threshold;
    }
    if (any != 0) return true;
  }
  return false;
}

class SelectBoxes : public StepOf<SelectBoxes> {
 public:
  SelectBoxes(Planner& planner, const Group& group)
      : machine_(planner.machine()),
        scores_shape_(SplitAt(group.inputs[1].shape, 1, 2)),
        limit_(std::clamp<Extent>(group.anchor->attributes.ExtentOf("limit"), 0,
                                  group.inputs[1].shape[2])),
        fills_rest_(group.anchor->attributes.Int("leaves_rest") == 0),
        corners_(planner.Refer(group.inputs[0])),
        scores_(planner.Refer(group.inputs[1])),
        most_overlap_(planner.Refer(group.inputs[2])),
        triples_(OutputOf(planner, group, 0)),
        total_(OutputOf(planner, group, 1)) {
    if (group.anchor->input(3) != kNoValue) floor_ = planner.Refer(group.inputs[3]);
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(scores_shape_, limit_);
    lists_ = limit_ > 0 ? scores_shape_.outer * scores_shape_.extent : 0;
    counts_.offset = sizing.workspace.BookShared(8 * lists_);
    work_.Resize(sizing, lists_, kept_bytes() + Ranking<int32_t>::BytesFor(scores_shape_.inner));
  }

  Status Run(RunContext& context) const override {
    auto* counts = context.At<int64_t>(counts_);
    auto* triples = context.At<int64_t>(triples_);
    const int64_t room = 3 * limit_;  // For each list.
    work_.Run(context, [&](int64_t list, std::byte* memory) {
      counts[list] = Select(context, list, memory, triples + list * room);
    });
    if (context.cancelled()) return OkStatus();

    int64_t total = 0;
    for (int64_t list = 0; list < lists_; total += counts[list++]) {
      std::memmove(triples + 3 * total, triples + list * room, 3 * counts[list] * sizeof(int64_t));
    }
    if (fills_rest_) std::fill(triples + 3 * total, triples + lists_ * room, 0);
    *context.At<int64_t>(total_) = total;
    return OkStatus();
  }

 private:
  int64_t kept_bytes() const { return DivideUp(int64_t{limit_}, Boxes::kSize) * sizeof(Boxes); }

  int32_t LeastKey(const RunContext& context) const {
    if (!floor_) return kByScore.KeyOf(-std::numeric_limits<float>::infinity());
    const float floor = *context.At<float>(*floor_);
    return std::isnan(floor) ? std::numeric_limits<int32_t>::max() : kByScore.KeyOf(floor) + 1;
  }

  // Returns how many triples it has written.
  int64_t Select(const RunContext& context, int64_t list, std::byte* memory, int64_t* y) const {
    const int64_t classes = scores_shape_.extent, boxes = scores_shape_.inner;
    const int64_t image = list / classes, kind = list % classes;
    const float* corners = context.At<float>(corners_) + image * boxes * 4;
    const float most_overlap = *context.At<float>(most_overlap_);
    const auto overlaps = Vectorized<Overlaps>(machine_);

    Ranking<int32_t> ranking(memory + kept_bytes(), boxes, machine_);
    Vectorized<MakeKeys<float>>(machine_)(context.At<float>(scores_) + list * boxes, boxes,
                                          kByScore, ranking.keys());
    auto* kept = reinterpret_cast<Boxes*>(memory);
    int64_t count = 0;
    for (const int64_t place : ranking.AtLeast(LeastKey(context))) {
      if (count == limit_ || context.cancelled()) break;
      const Box box(corners + 4 * place);
      if (overlaps(box, kept, count, most_overlap)) continue;
      kept[count / Boxes::kSize].Put(count % Boxes::kSize, box);
      for (const int64_t coordinate : {image, kind, place}) *y++ = coordinate;
      ++count;
    }
    return count;
  }

  Machine machine_;
  SizedSplit scores_shape_;  // Images, classes and boxes.
  Size limit_;
  bool fills_rest_;
  Ref corners_, scores_, most_overlap_, triples_, total_;
  std::optional<Ref> floor_;
  Ref counts_;  // By list.
  int64_t lists_ = 0;
  HeavyItems work_;
};

}  // namespace

StepPtr MakeSelectBoxes(Planner& planner, const Group& group) {
  planner.requirements.implementation = "select_boxes";
  return std::make_unique<SelectBoxes>(planner, group);
}

}  // namespace quern::cpu_jit
