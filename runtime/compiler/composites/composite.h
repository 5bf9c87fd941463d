// The operators of quern/composites.h. Each has a decomposition into smaller operators, which is
// its specification, its test, and what a backend gets that does not take it whole.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_COMPOSITE_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_COMPOSITE_H_

#include <span>
#include <string_view>
#include <vector>

#include "runtime/compiler/composites/negotiation.h"
#include "runtime/compiler/lower/call.h"

namespace quern::ops {

struct Composite {
  // The node as a plugin sees it: with each of its attributes, and no others.
  struct Checked {
    Attributes attributes;
    std::vector<ValueType> outputs;
  };

  std::string_view op;
  Checked (*check)(const Call& call);
  Results (*decompose)(const Call& call);  // Gets the checked attributes, and "to".
  bool takes_halves = false;  // It sees 16-bit floats as they are, rather than as float32.
};

// Null if there is none.
const Composite* FindComposite(std::string_view op);

// Emits the composite if the target takes it, and otherwise its decomposition. One whose inputs are
// all constants, or any of which is empty, is always decomposed, so that it folds.
Tensors Negotiate(const Composite& composite, const Call& call, const TakesComposite& takes);

// Whether the target takes an ordinary QUERN_OP_INTEGER_MAT_MUL.
bool MultipliesBytes(const TakesComposite& takes);

// The families, each in the file of its name.
std::span<const Composite> AttentionComposites();
std::span<const Composite> FourierComposites();
std::span<const Composite> IndexingComposites();
std::span<const Composite> NarrowComposites();
std::span<const Composite> QuantisedComposites();
std::span<const Composite> RecurrentComposites();
std::span<const Composite> SamplingComposites();

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_COMPOSITE_H_
