// Runs large images through many layers a band of rows at a time, so that the tensors between those
// layers never exist whole.
//
// Layers that need only nearby rows form regions: see locality.h. A region's nodes are repeated for
// each band. Every copy computes the rows that its readers need next, and reads its input from the
// pieces that earlier copies made, so no row is computed twice. A piece is free once the last layer
// is past it, so even a skip connection holds only as many rows as the layers beside it reach over.
// Plugins see only ordinary nodes.

#ifndef QUERN_RUNTIME_COMPILER_BANDS_BANDS_H_
#define QUERN_RUNTIME_COMPILER_BANDS_BANDS_H_

#include <cstdint>

#include "base/error.h"
#include "base/ir/graph.h"

namespace quern {

struct BandLimits {
  // A region goes in bands if it has a window and a tensor of this size between its layers.
  int64_t whole_bytes = 256 << 20;

  // About what a piece of that tensor then takes. Smaller ones would add more to the graph, and to
  // the copying of rows that windows share, than they save.
  int64_t piece_bytes = 48 << 20;
};

// The graph must be legal. The result has the same inputs and outputs.
//
// A graph that needs bands is refused if its extents vary. Compiling again for one size costs
// little beside a run on so large an image, and only then are Resize's tables constants that bands
// can cut.
StatusOr<Graph> InBands(Graph graph, const BandLimits& limits = {});

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_BANDS_BANDS_H_
