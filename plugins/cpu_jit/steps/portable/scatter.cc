// Writing where indices say. x is [outer, extent, inner], and the updates [outer, count, inner].
//
// Updates of one element have to be applied in order, but only those of one column can meet. So
// threads divide the outer axis and the columns, and the result does not depend on their number.
// Where a float may get a long sum, the whole result is held in float64 meanwhile.

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "plugins/cpu_jit/steps/portable/conversions.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// Some columns of one outer place.
struct Strip {
  void* results;
  const void* updates;
  const int64_t* indices;
  int64_t extent, count, inner, columns;
  bool by_rows;  // Whether an index serves a whole row.
};

using ScatterStrip = void (*)(const Strip& strip, IndexCheck& check);

template <typename T, typename Held, auto kCombine>
void Apply(const Strip& given, IndexCheck& check) {
  const auto [results, updates, indices, extent, count, inner, columns, by_rows] = given;
  auto* __restrict y = static_cast<Held*>(results);
  const auto* x = static_cast<const T*>(updates);
  const auto update = [&](int64_t to, int64_t from) { y[to] = kCombine(y[to], Held{x[from]}); };
  if (inner == 1) {
    for (int64_t n = 0; n < count; ++n) {
      int64_t row = indices[n];
      if (!check.Resolve(row, extent)) return;
      update(row, n);
    }
  } else if (by_rows) {
    for (int64_t n = 0; n < count; ++n) {
      int64_t row = indices[n];
      if (!check.Resolve(row, extent)) return;
      for (int64_t c = 0; c < columns; ++c) update(row * inner + c, n * inner + c);
    }
  } else {
    for (int64_t n = 0; n < count; ++n) {
      for (int64_t c = 0; c < columns; ++c) {
        int64_t row = indices[n * inner + c];
        if (!check.Resolve(row, extent)) return;
        update(row * inner + c, n * inner + c);
      }
    }
  }
}

constexpr auto kReplace = [](auto /*old*/, auto update) { return update; };

ScatterStrip ApplierOf(std::string_view reduction, Type type) {
  if (reduction == "none") {
    return WithSize(ElementSize(type), []<typename T>(T) { return Apply<T, T, kReplace>; });
  }
  return WithNumber(type, [&]<typename T>(T) {
    if (reduction == "add") return Apply<T, T, kPlus>;
    if (reduction == "mul") return kSmall<Apply<T, T, kTimes>>;
    return reduction == "max" ? Apply<T, T, kLarger> : kSmall<Apply<T, T, kSmaller>>;
  });
}

// Null if rounding errors cannot pile up.
ScatterStrip WideApplierOf(std::string_view reduction, Type type, const Machine& machine) {
  if (type != Type::kFloat32) return nullptr;
  if (reduction == "add") return Vectorized<Apply<float, double, kPlus>>(machine);
  return reduction == "mul" ? kSmall<Apply<float, double, kTimes>> : nullptr;
}

class Scatter : public StepOf<Scatter> {
 public:
  Scatter(Planner& planner, const Group& group)
      : name_(group.anchor->name),
        by_rows_(group.anchor->op == QUERN_OP_SCATTER_ROWS),
        split_(by_rows_ ? SplitAt(group.shape, 0, 1) : SplitFor(*group.anchor, group.shape)),
        count_(group.inputs[2].shape[group.anchor->attributes.Int("axis")]),
        element_size_(ElementSize(InputType(planner, group))),
        data_(planner.Refer(group.inputs[0])),
        indices_(planner.Refer(group.inputs[1])),
        updates_(planner.Refer(group.inputs[2])),
        output_(planner.Refer(group.destination)),
        widen_(ConverterOf(Type::kFloat32, Type::kFloat64, planner.machine())),
        narrow_(ConverterOf(Type::kFloat64, Type::kFloat32, planner.machine())) {
    const std::string_view reduction = group.anchor->attributes.Text("reduction", "none");
    apply_ = ApplierOf(reduction, InputType(planner, group));
    apply_wide_ = WideApplierOf(reduction, InputType(planner, group), planner.machine());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(split_, count_);
    is_wide_ = apply_wide_ != nullptr && count_ > kMaxSerialTerms;
    if (is_wide_) wide_.offset = sizing.workspace.BookShared(8 * elements());
    // Narrower strips would share cache lines, and each reads all of the rows' indices.
    constexpr int64_t kLeastColumns = 32;
    const int64_t strips = DivideUp(sizing.threads, int64_t{split_.outer});
    columns_ = RoundUp(DivideUp(int64_t{split_.inner}, strips), kLeastColumns);
  }

  Status Run(RunContext& context) const override {
    const int64_t size = element_size_, held_size = is_wide_ ? 8 : size;
    const int64_t extent = split_.extent, count = count_, inner = split_.inner;
    std::byte *output = context.At(output_), *held = is_wide_ ? context.At(wide_) : output;
    context.ParallelRanges(elements(), size, [&](int64_t at, int64_t end) {
      const std::byte* from = context.At(data_) + at * size;
      if (is_wide_) return widen_(from, held + at * held_size, end - at);
      std::memcpy(held + at * size, from, (end - at) * size);
    });

    IndexCheck check;
    const int64_t strips = DivideUp(inner, columns_);
    const int64_t strip_bytes = count * std::min(inner, columns_) * (size + 8);
    context.ParallelRanges(split_.outer * strips, strip_bytes, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t outer = i / strips, column = i % strips * columns_;
        const int64_t first_update = outer * count * inner + column;
        const Strip strip = {held + (outer * extent * inner + column) * held_size,
                             context.At(updates_) + first_update * size,
                             context.At<int64_t>(indices_) + (by_rows_ ? 0 : first_update),
                             extent,
                             count,
                             inner,
                             std::min(columns_, inner - column),
                             by_rows_};
        (is_wide_ ? apply_wide_ : apply_)(strip, check);
      }
    });

    if (is_wide_) {
      context.ParallelRanges(elements(), size, [&](int64_t at, int64_t end) {
        narrow_(held + at * held_size, output + at * size, end - at);
      });
    }
    return check.StatusFor(name_);
  }

 private:
  int64_t elements() const { return split_.outer * split_.extent * split_.inner; }

  std::string name_;
  bool by_rows_;
  SizedSplit split_;
  Size count_;
  int64_t element_size_;
  Ref data_, indices_, updates_, output_, wide_;
  Converter widen_, narrow_;
  ScatterStrip apply_, apply_wide_;
  bool is_wide_ = false;
  int64_t columns_ = 0;  // Of a strip.
};

}  // namespace

StepPtr MakeScatter(Planner& planner, const Group& group) {
  planner.requirements.implementation = "scatter";
  return std::make_unique<Scatter>(planner, group);
}

}  // namespace quern::cpu_jit
