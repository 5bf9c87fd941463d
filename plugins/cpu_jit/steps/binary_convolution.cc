// One-bit convolution. Each band's activations become, four at a time, the offset of a table of
// their products with every nibble of weights. Zeros, of padding or of a third value, are just more
// tables.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/binarizer.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

// Table number x + 16 * x2 is for the mean of the nibbles x and x2.
alignas(64) constexpr auto kTables = [] {
  std::array<uint8_t, 256 * 16> tables = {};
  for (int entry = 0; entry < std::ssize(tables); ++entry) {
    int sum = 4;
    for (int bit = 0; bit < 4; ++bit) {
      const int activation = (entry >> (4 + bit) & 1) + (entry >> (8 + bit) & 1) - 1;
      sum += (entry >> bit & 1) != 0 ? activation : -activation;
    }
    tables[entry] = static_cast<uint8_t>(sum);
  }
  return tables;
}();

// Writes the table offsets for pixels of `channels` bits, from two planes of them.
class Expander {
 public:
  explicit Expander(int64_t channels)
      : nibbles(DivideUp(channels, 4)),
        bytes(DivideUp(channels, 8)),
        spare_((0xF << ((channels - 1) % 4 + 1)) & 0xF) {}

  void Expand(const uint8_t* __restrict x, const uint8_t* __restrict x2, int64_t pixels,
              uint16_t* __restrict offsets) const {
    // Pixels that fill their bytes are one long pixel, which vectorises better.
    const bool joined = spare_ == 0 && nibbles % 2 == 0;
    const int64_t count = joined ? nibbles * std::exchange(pixels, 1) : nibbles;
    for (; pixels > 0; --pixels, x += bytes, x2 += bytes, offsets += count) {
      for (int64_t i = 0; i < count / 2; ++i) {
        offsets[2 * i] = (x[i] & 0x0F) << 4 | (x2[i] & 0x0F) << 8;
        offsets[2 * i + 1] = (x[i] & 0xF0) | (x2[i] & 0xF0) << 4;
      }
      if (count % 2 != 0)
        offsets[count - 1] = (x[count / 2] & 0x0F) << 4 | (x2[count / 2] & 0x0F) << 8;
      offsets[count - 1] = (offsets[count - 1] & ~(spare_ << 4)) | spare_ << 8;
    }
  }

  const int64_t nibbles, bytes;  // Of a pixel.

 private:
  int spare_;  // The last nibble's bits past the channels. Its planes differ there, which gives 0.
};

class BinaryConvolution : public StepOf<BinaryConvolution> {
 public:
  BinaryConvolution(Planner& planner, const Group& group)
      : window_(WindowOf(planner.graph, *group.anchor)),
        expander_(window_.input_channels),
        panels_(
            SplitIntoPanels(planner.machine().isa, window_.output_channels, 4 * planner.lanes())),
        depth_(window_.taps() * expander_.nibbles),
        bands_(window_.extents, InputLayout(), 128),
        planes_{planner.Refer(group.inputs[0]),
                planner.Refer(group.inputs[group.anchor->input(2) != kNoValue ? 2 : 0])},
        epilogue_(planner, group, AsMatrix(group.shape),
                  group.binarize != nullptr ? std::optional(Epilogue::Local{panels_[0].width})
                                            : std::nullopt),
        padding_(expander_.nibbles) {
    const int64_t pad_value = group.anchor->attributes.Int("pad_value");
    const std::vector<uint8_t> x(expander_.bytes, pad_value > 0 ? 0xFF : 0);
    const std::vector<uint8_t> x2(expander_.bytes, pad_value >= 0 ? 0xFF : 0);
    expander_.Expand(x.data(), x2.data(), 1, padding_.data());

    PackWeights(planner, group.inputs[1].value);
    if (group.binarize != nullptr) bits_ = planner.Refer(group.destination);
    Sizing example = planner.Example();
    BinaryConvolution::Resize(example);
    const RowCounts pixels = {bands_.sizes()[0], bands_.sizes()[1], example.varies()};
    for (const Panel& panel : panels_) {
      schedules_.push_back(ScheduleFor(planner, group, panel, pixels));
    }
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, epilogue_);
    const int64_t pixels = window_.output_pixels();
    const int64_t threads = sizing.ThreadsFor(pixels * depth_ * window_.output_channels / 2);
    slices_ = pixels < 48 * threads ? std::min(threads, std::ssize(panels_)) : 1;
    bands_.Resize(sizing, window_, DivideUp(threads, slices_));
    sizing.workspace.BookPerThread(bands_.copy_bytes());
    if (bits_)
      floats_at_ = sizing.workspace.BookPerThread(4 * bands_.sizes()[0] * panels_[0].width);
  }

  Status Run(RunContext& context) const override {
    context.Parallel(slices_ * bands_.count(), [&](int64_t task, std::byte* workspace) {
      const Bands::Band band = bands_[task % bands_.count()];
      const size_t slice = task / bands_.count();
      Expand(context, band, workspace);
      for (size_t i = panels_.size() * slice / slices_; i < panels_.size() * (slice + 1) / slices_;
           ++i) {
        Multiply(context, band, i, workspace);
      }
    });
    return OkStatus();
  }

 private:
  struct Schedule {
    Tiler tiler;
    TileKernels<BinaryGemmSpec> kernels = {};
    std::optional<Binarizer> binarizer = {};
  };

  Bands::Layout InputLayout() const {
    const VaryingWindow& window = window_.extents;
    const Extents image = {window.batch, window.height.input, window.width.input, expander_.bytes};
    return {.strides = DenseStrides(image),
            .element_bytes = 1,
            .pixel_bytes = 2 * expander_.nibbles,
            .must_copy = true,
            .may_join_taps = true};
  }

  void PackWeights(Planner& planner, ValueId weights) {
    const int64_t lanes = planner.lanes();
    const int64_t taps = window_.taps();
    const auto pack = [&](const void* plain, void* packed) {
      for (const Panel& panel : panels_) {
        for (int64_t column = 0; column < panel.columns; ++column) {
          const int64_t place =
              column / (4 * lanes) * 4 * lanes + column % lanes * 4 + column / lanes % 4;
          uint8_t* to = static_cast<uint8_t*>(packed) + panel.first * depth_ + place;
          const uint8_t* from =
              static_cast<const uint8_t*>(plain) + (panel.first + column) * taps * expander_.bytes;
          for (int64_t tap = 0; tap < taps; ++tap, from += expander_.bytes) {
            for (int64_t i = 0; i < expander_.nibbles; ++i, to += panel.width) {
              *to = from[i / 2] >> (i % 2 * 4) & 0xF;
            }
          }
        }
      }
    };
    weights_ =
        planner.Packed<uint8_t>(weights, absl::StrCat("nibbles ", taps, " ", expander_.nibbles),
                                RoundUp(window_.output_channels, 4 * lanes) * depth_, pack);
  }

  Schedule ScheduleFor(Planner& planner, const Group& group, const Panel& panel,
                       const RowCounts& pixels) const {
    const int64_t vectors = panel.width / (4 * planner.lanes());
    Schedule schedule = {
        Tiler(pixels, (VectorRegisters(planner.machine().isa) - vectors - 2) / vectors)};
    const int64_t taps = std::ssize(bands_.taps());
    schedule.kernels.Make(planner, schedule.tiler, {0, panel.columns, taps, depth_ / taps},
                          epilogue_.spec());
    if (group.binarize != nullptr) {
      schedule.binarizer.emplace(planner, *group.binarize, panel.columns, panels_[0].width);
    }
    return schedule;
  }

  void Expand(const RunContext& context, const Bands::Band& band, std::byte* workspace) const {
    const std::byte* first = context.At(planes_[0]);
    bands_.Fetch(
        band, first, workspace,
        [&](std::byte* to, const std::byte* from, int64_t pixels) {
          expander_.Expand(reinterpret_cast<const uint8_t*>(from),
                           context.At<uint8_t>(planes_[1]) + (from - first), pixels,
                           reinterpret_cast<uint16_t*>(to));
        },
        [&](std::byte* to, int64_t pixels) {
          CopyMatrix(to, {expander_.nibbles, 1}, padding_.data(), {0, 1}, pixels, expander_.nibbles,
                     2);
        });
  }

  void Multiply(const RunContext& context, const Bands::Band& band, size_t index,
                std::byte* workspace) const {
    const Panel& panel = panels_[index];
    const Schedule& schedule = schedules_[index];
    auto* floats = reinterpret_cast<float*>(workspace + floats_at_);
    BinaryGemmSpec::Arguments arguments = {epilogue_.At(context, 0, band.first_pixel, panel.first),
                                           workspace,
                                           bands_.rows(),
                                           bands_.taps().data(),
                                           weights_ + panel.first * depth_,
                                           kTables.data()};
    if (schedule.binarizer) arguments.pointers.output = floats;
    schedule.kernels.Run(schedule.tiler.For(band.pixels), arguments);
    if (schedule.binarizer) {
      schedule.binarizer->Run(
          floats, panel.first, band.pixels,
          context.At<uint8_t>(*bits_) + band.first_pixel * DivideUp(window_.output_channels, 8));
    }
  }

  SizedWindow window_;
  Expander expander_;
  std::vector<Panel> panels_;
  int64_t depth_;       // In nibbles.
  int64_t slices_ = 1;  // Of the panels.
  Bands bands_;
  std::array<Ref, 2> planes_;
  Epilogue epilogue_;
  std::vector<uint16_t> padding_;  // One pixel of it.
  const uint8_t* weights_ = nullptr;
  std::vector<Schedule> schedules_;  // By panel.

  // If the results go straight to bits: those, and where a panel of floats waits.
  std::optional<Ref> bits_;
  int64_t floats_at_ = 0;
};

}  // namespace

StepPtr MakeBinaryConvolution(Planner& planner, const Group& group) {
  planner.requirements.implementation = "binary_gemm";
  return std::make_unique<BinaryConvolution>(planner, group);
}

}  // namespace quern::cpu_jit
