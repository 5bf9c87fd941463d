// Tensors that are another's elements, moved: read off a graph, and written back as one View.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_VIEWS_H_
#define QUERN_RUNTIME_COMPILER_PASSES_VIEWS_H_

#include <optional>

#include "runtime/compiler/passes/editor.h"
#include "runtime/compiler/passes/strided_map.h"

namespace quern::passes {

struct View {
  ValueId source = kNoValue;
  StridedMap map;
  Extents shape;
};

// A value as it is.
View WholeOf(const Editor& editor, ValueId value);

// Whether it is the source itself, in whatever shape.
bool IsWhole(const Editor& editor, const View& view);

// Whether its shape, or which elements it takes, may differ from run to run.
bool Varies(const View& view);

// What a node does to its first input, if it only moves elements in a way that strides can say.
std::optional<StridedMap> MovementOf(const Editor& editor, const Node& node);

// A value as a view of what lies before the movements that make it.
View LookThroughMovements(const Editor& editor, ValueId value);

// The view, with extent 1 on each axis along which it only repeats.
View WithoutRepeats(View view);

// Adds at most one View node and one reshape, or else a constant. A constant cannot vary, so a
// view of one that does is a node too.
ValueId Materialise(Editor& editor, const View& view);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_VIEWS_H_
