// Conversions between float32 and the types that kernels do not know.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_

#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

using Converter = void (*)(const void* from, void* to, int64_t count);

template <typename From, typename To>
void Convert(const void* __restrict from, void* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t is a number here.
    static_cast<To*>(to)[i] = static_cast<To>(static_cast<const From*>(from)[i]);
  }
}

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
  int64_t from_bytes_, to_bytes_;  // Of an element.
  Ref from_, to_;
  Size count_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_CONVERSION_H_
