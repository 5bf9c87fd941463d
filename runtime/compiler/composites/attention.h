// The decomposition of QUERN_OP_ATTENTION.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_ATTENTION_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_ATTENTION_H_

#include <cstdint>

#include "runtime/compiler/lower/call.h"

namespace quern {

enum AttentionInput { kQueries, kKeys, kValues, kBias, kMask, kShift, kAttentionInputCount };

// As a band's diagonal, it hides no key.
inline constexpr int64_t kFarthestDiagonal = int64_t{1} << 30;

namespace ops {

// All but the result are [batch, heads, queries, keys].
struct AttentionStages {
  Tensor scaled, capped, masked, weights, result;
};

// For those who need more of it than the result. `call` has the composite's inputs and attributes.
AttentionStages DecomposeAttention(const Call& call);

// A product for each head, where several of a's heads may share one of b's.
Tensor GroupedMatMul(Tensor a, Tensor b);

}  // namespace ops
}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_ATTENTION_H_
