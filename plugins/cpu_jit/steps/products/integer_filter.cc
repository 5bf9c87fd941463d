#include "plugins/cpu_jit/steps/products/integer_filter.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "quern/composites.h"

namespace quern::cpu_jit {
namespace {

// Where the weights of the file lie.
struct Source {
  int64_t channels, taps;  // Those of the window, which are not joined.
  int64_t column_stride, channel_stride;
};

// Writes a column's weights in the order of the sum: by tap, and then by channel.
void GatherColumn(const int8_t* from, const Source& source, const IntegerFilter::Shape& shape,
                  int8_t* to) {
  const int64_t joined = source.taps / shape.taps;
  for (int64_t tap = 0; tap < source.taps; ++tap) {
    int8_t* first = to + tap / joined * shape.padded_depth + tap % joined * source.channels;
    CopyMatrix(first, {0, 1}, from + tap, {0, source.channel_stride}, 1, source.channels, 1);
  }
}

// Whether no pair's products add up to more than an int16 holds. Those with int8 do only if all
// four are -128. With uint8, the worst are those with 255, or with 255 and 0.
bool IsSmall(const std::vector<int8_t>& column, bool input_is_signed) {
  if (input_is_signed) return std::ranges::count(column, -128) == 0;
  int largest = 0;
  for (size_t k = 0; k < column.size(); k += 2) {
    largest = std::max(largest, std::abs(column[k] + column[k + 1]));
  }
  return largest <= 128;
}

}  // namespace

IntegerFilter::IntegerFilter(Planner& planner, const WeightProduct::Layer& layer,
                             const std::vector<Panel>& panels, const Shape& shape)
    : operands_(planner, layer.group),
      input_offset_(InputOffset(planner.machine().isa)),
      panels_(panels),
      groups_(layer.window.groups),
      columns_(layer.window.output_channels / groups_),
      width_(panels.back().first + panels.back().width),
      terms_in_sum_(shape.taps * shape.depth),
      column_bytes_(shape.taps * shape.padded_depth) {
  const int64_t taps = layer.window.taps(), channels = terms_in_sum_ / taps;
  const bool is_matrix = layer.group.anchor->op == QUERN_OP_INTEGER_MAT_MUL;
  const Source source =
      is_matrix ? Source{channels, 1, 1, columns_} : Source{channels, taps, terms_in_sum_, taps};
  const int64_t ones_at = groups_ * width_ * column_bytes_;
  const int64_t sums_at = ones_at + (has_row_terms() ? planner.lanes() * column_bytes_ : 0);

  const auto pack = [&](const void* plain, void* packed) {
    auto* bytes = static_cast<int8_t*>(packed);
    auto* sums = reinterpret_cast<uint32_t*>(bytes + sums_at);
    std::vector<int8_t> column(column_bytes_);
    const auto place = [&](int8_t* to, int64_t width) {
      CopyMatrix(to, {0, width}, column.data(), {0, 1}, 1, column_bytes_ / shape.adjacent,
                 shape.adjacent);
    };
    bool is_small = true;
    for (int64_t group = 0; group < groups_; ++group) {
      for (const Panel& panel : panels_) {
        const int64_t first = FirstColumn(group, panel);
        for (int64_t i = 0; i < panel.columns; ++i) {
          const int64_t index = group * columns_ + panel.first + i;
          GatherColumn(static_cast<const int8_t*>(plain) + index * source.column_stride, source,
                       shape, column.data());
          sums[first + i] = std::accumulate(column.begin(), column.end(), 0U);
          is_small = is_small && IsSmall(column, input_offset_ != 0);
          place(bytes + first * column_bytes_ + shape.adjacent * i, panel.width);
        }
      }
    }
    sums[groups_ * width_] = is_small ? 1 : 0;
    if (!has_row_terms()) return;
    for (int64_t tap = 0; tap < shape.taps; ++tap)
      std::fill_n(&column[tap * shape.padded_depth], shape.depth, 1);
    place(bytes + ones_at, planner.lanes());
  };
  const std::string format =
      absl::StrCat("integer panels ",
                   ShapeText(quern::Shape{is_matrix, has_row_terms(), groups_, columns_,
                                          panels[0].width, taps, shape.taps, shape.padded_depth}));
  weights_ = planner.Packed<int8_t>(layer.group.inputs[1].value, format,
                                    sums_at + 4 * (groups_ * width_ + 1), pack);
  if (weights_ == nullptr) return;
  sums_ = reinterpret_cast<const uint32_t*>(weights_ + sums_at);

  if (const std::optional<uint8_t> zero = operands_.KnownZero()) {
    known_terms_.resize(term_count());
    ComputeTerms(*zero - input_offset_, known_terms_.data());
  } else {
    computed_terms_ = planner.BookShared(4 * term_count());
  }
}

void IntegerFilter::Prepare(const RunContext& context) const {
  if (known_terms_.empty()) ComputeTerms(InputZero(context), context.At<int32_t>(computed_terms_));
}

const int32_t* IntegerFilter::ColumnTerms(const RunContext& context, int64_t group,
                                          const Panel& panel) const {
  const int32_t* terms =
      known_terms_.empty() ? context.At<int32_t>(computed_terms_) : known_terms_.data();
  return terms + (has_row_terms() ? 2 : 1) * FirstColumn(group, panel);
}

// Unsigned, since the sums wrap around.
void IntegerFilter::ComputeTerms(uint32_t x_zero, int32_t* terms) const {
  const auto count = static_cast<uint32_t>(terms_in_sum_);
  for (int64_t group = 0; group < groups_; ++group) {
    for (const Panel& panel : panels_) {
      const uint32_t* sums = sums_ + FirstColumn(group, panel);
      const int64_t first = group * columns_ + panel.first;
      for (int64_t i = 0; i < panel.columns; ++i) {
        const uint32_t centered = sums[i] - count * operands_.WeightZero(first + i);
        terms[i] = static_cast<int32_t>(operands_.Bias(first + i) - x_zero * centered);
      }
      terms += panel.width;
      if (!has_row_terms()) continue;
      for (int64_t i = 0; i < panel.columns; ++i) terms[i] = -operands_.WeightZero(first + i);
      terms += panel.width;
    }
  }
}

}  // namespace quern::cpu_jit
