// The product of some rows with a recurrent layer's weights, w or r.
//
// The hidden units are divided into slices, which threads take. Each slice of each direction is a
// packed matrix of its own, whose columns go by gate and then by unit. So the thread that makes a
// unit's sums has all that it needs for the unit's next state.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_GATE_PRODUCT_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_GATE_PRODUCT_H_

#include <cstdint>
#include <vector>

#include "plugins/common/recurrence.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

struct UnitSlices {
  int64_t count;
  int64_t units;  // In each: whole vectors. The last is padded with units whose weights are 0.
};

class GateProduct {
 public:
  struct Problem {
    int64_t first_gate, gates;
    RowCounts rows;
    int64_t output_stride;  // Of rows that have room for all gates of a slice.
    bool prefetch;
  };
  struct Operands {
    const float* a;
    const int64_t* rows;  // Offsets in bytes.
    int64_t row_count;
    float* output;
  };

  GateProduct(Planner& planner, const Operand& weights, const Recurrence& layer,
              const UnitSlices& slices, const Problem& problem);

  // Packs weights that are not constant.
  void Prepare(RunContext& context) const;

  // Products that go through the weights forwards and backwards in turn begin with what the last
  // one left in cache. Both give the same bits.
  void Run(const RunContext& context, int64_t direction, int64_t slice, const Operands& operands,
           bool backwards = false) const;

 private:
  // They are numbered by direction, then by slice, and then within that slice's matrix.
  int64_t all_panels() const { return matrices_ * std::ssize(panels_); }
  void Pack(const float* weights, int64_t index, float* packed) const;

  Problem problem_;
  UnitSlices slices_;
  int64_t hidden_size_, all_gates_, matrices_, depth_, matrix_size_, lanes_;
  std::vector<Panel> panels_;
  Gemm gemm_;
  const float* constant_ = nullptr;
  Ref source_, copy_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_GATE_PRODUCT_H_
