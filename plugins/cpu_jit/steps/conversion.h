// Conversions between float32 and the types that kernels do not know.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_

#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

// Writes `count` elements of `from`, from number `first` on, to the start of `to`.
using Converter = void (*)(const void* from, int64_t first, int64_t count, void* to);

// From the type of an expression's operand or of narrow weights to float32, or from that to bool or
// float16.
Converter ConverterFor(Isa isa, Type from, Type to = Type::kFloat32);

class Conversion : public StepOf<Conversion> {
 public:
  Conversion(Isa isa, Type from_type, Ref from, Type to_type, Ref to, Extent count);

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }
  Status Run(RunContext& context) const override;

 private:
  Converter convert_;
  int64_t to_bytes_;  // Of an element.
  Ref from_, to_;
  Size count_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
