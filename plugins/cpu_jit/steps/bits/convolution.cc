// One-bit convolution, as a matrix product over bands of pixels.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/bits/binarizer.h"
#include "plugins/cpu_jit/steps/bits/bit_product.h"
#include "plugins/cpu_jit/steps/division.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

std::unique_ptr<BitProduct> MakeBitProduct(Planner& planner, const Group& group,
                                           const VaryingWindow& window) {
  std::unique_ptr<BitProduct> product = MakePopcountProduct(planner, group, window);
  return product ? std::move(product) : MakeLookUpProduct(planner, group, window);
}

class BinaryConvolution : public StepOf<BinaryConvolution> {
 public:
  BinaryConvolution(Planner& planner, const Group& group)
      : window_(WindowOf(planner.graph, *group.anchor)),
        product_(MakeBitProduct(planner, group, window_.extents)),
        bands_(window_.extents, InputLayout(), 128),
        planes_{planner.Refer(group.inputs[0]),
                planner.Refer(group.inputs[group.anchor->input(2) != kNoValue ? 2 : 0])},
        epilogue_(planner, group, AsMatrix(group.shape),
                  group.binarize != nullptr ? std::optional(Epilogue::Local{widest_panel()})
                                            : std::nullopt) {
    if (group.binarize != nullptr) {
      bits_ = planner.Refer(group.destination);
      for (const Panel& panel : product_->panels()) {
        binarizers_.emplace_back(planner, *group.binarize, panel.columns, widest_panel());
      }
    }
    Sizing example = planner.Example();
    BinaryConvolution::Resize(example);
    product_->Generate(planner, {bands_.sizes()[0], bands_.sizes()[1], example.varies()},
                       std::ssize(bands_.taps()), epilogue_.spec());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, epilogue_);
    const int64_t pixels = window_.output_pixels();
    const int64_t weight_bytes = window_.taps() * product_->pixel_bytes() * window_.output_channels;
    division_ = Division(sizing, {.rows = pixels,
                                  .panels = std::ssize(product_->panels()),
                                  .multiply_adds = weight_bytes / 2,
                                  .row_bytes = product_->pixel_bytes(),
                                  .weight_bytes = weight_bytes,
                                  .prepares_rows = true});
    bands_.Resize(sizing, window_, division_.row_parts());
    sizing.workspace.BookPerThread(bands_.copy_bytes());
    terms_at_ = sizing.workspace.BookPerThread(4 * bands_.sizes()[0]);
    if (bits_) floats_at_ = sizing.workspace.BookPerThread(4 * bands_.sizes()[0] * widest_panel());
  }

  Status Run(RunContext& context) const override {
    context.Parallel(division_.slices() * bands_.count(), [&](int64_t task, std::byte* workspace) {
      const Bands::Band band = bands_[task % bands_.count()];
      const Gemm::Rows rows = Fetch(context, band, workspace);
      const auto [first, end] = division_.PanelsOf(task / bands_.count());
      for (int64_t panel = first; panel < end; ++panel) {
        Multiply(context, band, rows, panel, workspace);
      }
    });
    return OkStatus();
  }

 private:
  int64_t widest_panel() const { return product_->panels()[0].width; }

  Bands::Layout InputLayout() const {
    const VaryingWindow& window = window_.extents;
    const Extents image = {window.batch, window.height.input, window.width.input,
                           DivideUp(window.input_channels, 8)};
    return {.strides = DenseStrides(image),
            .element_bytes = 1,
            .pixel_bytes = product_->pixel_bytes(),
            .must_copy = true,
            .may_join_taps = true};
  }

  Gemm::Rows Fetch(const RunContext& context, const Bands::Band& band, std::byte* workspace) const {
    const std::byte* first = context.At(planes_[0]);
    const std::byte* copy = bands_.Fetch(
        band, first, workspace,
        [&](std::byte* to, const std::byte* from, int64_t pixels) {
          product_->Copy(to, reinterpret_cast<const uint8_t*>(from),
                         context.At<uint8_t>(planes_[1]) + (from - first), pixels);
        },
        [&](std::byte* to, int64_t pixels) { product_->Pad(to, pixels); });
    auto* terms = reinterpret_cast<int32_t*>(workspace + terms_at_);
    product_->FindRowTerms(window_, band.first_pixel, band.pixels, terms);
    return {.start = copy,
            .offsets = bands_.rows(),
            .count = band.pixels,
            .taps = bands_.taps().data(),
            .row_terms = terms};
  }

  void Multiply(const RunContext& context, const Bands::Band& band, const Gemm::Rows& rows,
                int64_t panel, std::byte* workspace) const {
    const int64_t column = product_->panels()[panel].first;
    EpiloguePointers pointers = epilogue_.At(context, 0, band.first_pixel, column);
    if (!bits_) return product_->Run(panel, rows, pointers);

    auto* floats = reinterpret_cast<float*>(workspace + floats_at_);
    pointers.output = floats;
    product_->Run(panel, rows, pointers);
    binarizers_[panel].Run(
        floats, column, band.pixels,
        context.At<uint8_t>(*bits_) + band.first_pixel * DivideUp(window_.output_channels, 8));
  }

  SizedWindow window_;
  std::shared_ptr<BitProduct> product_;
  Bands bands_;
  std::array<Ref, 2> planes_;
  Epilogue epilogue_;
  Division division_;
  int64_t terms_at_ = 0;

  // If the results go straight to bits: those, and where a panel of floats waits.
  std::optional<Ref> bits_;
  std::vector<Binarizer> binarizers_;  // By panel.
  int64_t floats_at_ = 0;
};

}  // namespace

StepPtr MakeBinaryConvolution(Planner& planner, const Group& group) {
  return std::make_unique<BinaryConvolution>(planner, group);
}

}  // namespace quern::cpu_jit
