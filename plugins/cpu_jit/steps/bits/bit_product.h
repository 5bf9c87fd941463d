// A one-bit layer's weights, packed, with the kernels that multiply bands of activations by them.
// As a WeightProduct is, it is made in two stages and then shared by all copies of its step.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BIT_PRODUCT_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BIT_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

class BitProduct {
 public:
  virtual ~BitProduct() = default;

  virtual int64_t pixel_bytes() const = 0;  // In a copy of the input.
  virtual const std::vector<Panel>& panels() const = 0;

  // The second stage. Joined taps count as one.
  virtual void Generate(Planner& planner, const RowCounts& rows, int64_t taps,
                        const EpilogueSpec& epilogue) = 0;

  // Both write pixels of a copy of the input, the first from the two planes of
  // QUERN_OP_BINARY_CONV.
  virtual void Copy(std::byte* to, const uint8_t* x, const uint8_t* x2, int64_t pixels) const = 0;
  virtual void Pad(std::byte* to, int64_t pixels) const = 0;

  // Writes the `row_terms` that Run needs for some consecutive pixels, if it needs any.
  virtual void FindRowTerms(const Window& /*window*/, int64_t /*first_pixel*/, int64_t /*pixels*/,
                            int32_t* /*terms*/) const {}

  virtual void Run(size_t panel, const Gemm::Rows& rows,
                   const EpiloguePointers& pointers) const = 0;
};

// Null unless the processor counts bits in vectors, and the activations have just two values.
std::unique_ptr<BitProduct> MakePopcountProduct(Planner& planner, const Group& group,
                                                const VaryingWindow& window);

// Takes any layer.
std::unique_ptr<BitProduct> MakeLookUpProduct(Planner& planner, const Group& group,
                                              const VaryingWindow& window);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BIT_PRODUCT_H_
