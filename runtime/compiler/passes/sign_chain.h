// The activation before a one-bit layer: a chain of elementwise nodes that ends in two or three
// levels, such as batch norm and Sign.
//
// Every node of the chain is monotonic, in float32 as in real numbers, so the chain is too. Its
// thresholds are therefore found by bisection on the very arithmetic that the graph would do, and
// no rounding or negative scale can make them differ from it.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_SIGN_CHAIN_H_
#define QUERN_RUNTIME_COMPILER_PASSES_SIGN_CHAIN_H_

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/compiler/passes/views.h"

namespace quern::passes {

// A value that is a BinaryConv's sums times a scale for each channel.
struct ScaledSums {
  ValueId sums, scales;
  int64_t reach;    // The sums lie from -reach to reach,
  int64_t spacing;  // this far apart.
};
using KnownSums = std::unordered_map<ValueId, ScaledSums>;

// Binarize's operands.
struct Thresholds {
  std::vector<float> values;
  std::vector<uint8_t> mask;
  bool inclusive = false;
};

// The activation is `scale` times the mean of the planes' bits, after pooling them. It is the
// negative of that in the channels that are `flipped`, which only a pool makes necessary.
struct SignChain {
  View input;
  std::vector<Thresholds> planes;  // Two if the activation can be 0.
  const Node* pool = nullptr;
  std::vector<bool> flipped;
  float scale = 1;
};

// The channels are the activation's last axis.
std::optional<SignChain> FindSignChain(const Editor& editor, const View& activation,
                                       const KnownSums& known_sums, bool may_pool);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_SIGN_CHAIN_H_
