// Narrow weights of a convolution or a matrix product, packed as microkernels/narrow.h has it. They
// take about as many bytes as they do in a file.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_NARROW_FILTER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_NARROW_FILTER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "plugins/cpu_jit/microkernels/narrow.h"
#include "plugins/cpu_jit/steps/narrow_operands.h"
#include "plugins/cpu_jit/steps/products/weight_product.h"

namespace quern::cpu_jit {

class NarrowFilter {
 public:
  // Cells have four bytes for products of bytes, and are single elements otherwise.
  NarrowFilter(const Planner& planner, const WeightProduct::Layer& layer, bool multiplies_bytes);

  const std::vector<Panel>& panels() const { return panels_; }

  // Until it is packed, this is for a depth of one group's channels.
  NarrowFormat FormatOf(const Panel& panel) const;

  // With the columns' padding, but without scales and zero points.
  int64_t count() const { return groups_ * width_ * taps_ * channels_; }
  int64_t bytes() const { return count() * operands_.bits / 8; }

  // Each tap of the kernels has `depth` channels, which may be those of several of the window's.
  void Pack(Planner& planner, int64_t depth);

  // The panel must be an element of panels().
  const std::byte* At(int64_t group, const Panel& panel) const {
    return packed_ + Offset(group, panel);
  }

 private:
  struct Plain;

  int64_t Offset(int64_t group, const Panel& panel) const {
    return group * starts_.back() + starts_[&panel - panels_.data()];
  }
  void PackPanel(const Plain& plain, int64_t group, const Panel& panel, std::byte* to) const;

  NarrowOperands operands_;
  int64_t groups_, taps_, channels_, columns_;  // The last two are a group's.
  std::vector<Panel> panels_;
  int64_t width_;
  NarrowFormat format_;
  std::vector<int64_t> starts_;  // Of the panels in a group, and then its size.
  const std::byte* packed_ = nullptr;
};

// The kernels of NarrowGemmSpec for each of a filter's panels.
class NarrowGemm {
 public:
  NarrowGemm(Planner& planner, const NarrowFilter& filter, const WeightProduct::Work& work,
             const EpilogueSpec& epilogue);

  void Run(const NarrowFilter& filter, const WeightProduct::Task& task) const;

 private:
  struct Kernels {
    int64_t columns;
    Tiler tiler;
    TileKernels<NarrowGemmSpec> tiles = {};
  };

  std::vector<Kernels> kernels_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_NARROW_FILTER_H_
