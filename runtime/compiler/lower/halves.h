// Operators on float16 and bfloat16 are computed in float32, and a result stays unrounded for the
// next one. Only where the last bit can change a result by a whole step is it rounded first.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_HALVES_H_
#define QUERN_RUNTIME_COMPILER_LOWER_HALVES_H_

#include "runtime/compiler/lower/call.h"

namespace quern::ops {

// Emits any operator. Results have the type of the first input that holds floats.
Tensors ApplyInFloat32(Call call);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_HALVES_H_
