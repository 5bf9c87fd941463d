// Conversions between float32 and the types that kernels do not know.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_

#include <cstddef>
#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

class Conversion : public StepOf<Conversion> {
 public:
  // From a type that an expression's operand may have to float32, or from that to bool or float16.
  Conversion(Type from_type, Ref from, Type to_type, Ref to, Extent count);

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }
  Status Run(RunContext& context) const override;

 private:
  void (*convert_)(const std::byte* from, std::byte* to, int64_t begin, int64_t end);
  Ref from_, to_;
  Size count_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
