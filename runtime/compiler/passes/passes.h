// Rewrites of the canonical graphs that a Builder makes. Each takes time in proportion to
// the graph's size, and reads no large constant: new weights are lazy constants. The exceptions are
// a product after a sign, whose weights may be of one bit, and attention's mask, which may be
// causal.
//
// Extents may vary. A rewrite is then made only where it holds by the form of their polynomials, so
// the passes fix no axis, and their only guards are bounds, such as that a slice lies in its axis.
//
// The result has the same inputs and outputs, in the same order and of the same types, under new
// numbers. An output may be an input, a constant, or another output. No value or node is unused,
// but for inputs.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_PASSES_H_
#define QUERN_RUNTIME_COMPILER_PASSES_PASSES_H_

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/composites/negotiation.h"

namespace quern {

// Does only what quern/ops.h promises to plugins, and what changes results by more than rounding.
StatusOr<Graph> Legalise(const Graph& graph);

// Makes the graph cheaper to run on any backend, and legalises it. Raises the composites that the
// target takes.
StatusOr<Graph> Optimise(const Graph& graph, const TakesComposite& takes = {});

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_PASSES_PASSES_H_
