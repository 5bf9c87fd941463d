// Copies between strided layouts. Memory sets their pace, so they are not generated.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_COPY_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_COPY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

// In elements.
struct MatrixStrides {
  int64_t row, column;
};

void CopyMatrix(void* to, MatrixStrides to_strides, const void* from, MatrixStrides from_strides,
                int64_t rows, int64_t columns, size_t element_size = sizeof(float));

// Drops axes of extent 1, and joins neighbours that every list of strides steps through evenly.
// At least two axes remain.
void Collapse(Extents& shape, std::vector<Extents>& strides);

class StridedCopy {
 public:
  StridedCopy(Extents shape, Ref to, Extents to_strides, Ref from, Extents from_strides,
              size_t element_size);

  void Resize(Sizing& sizing) { sizing.Resize(shape_, strides_[0], strides_[1]); }
  void Run(RunContext& context) const;

 private:
  SizedShape shape_;
  std::array<SizedShape, 2> strides_;  // To, then from.
  Ref to_, from_;
  int64_t element_size_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_COPY_H_
