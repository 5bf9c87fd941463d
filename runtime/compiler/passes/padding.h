#ifndef QUERN_RUNTIME_COMPILER_PASSES_PADDING_H_
#define QUERN_RUNTIME_COMPILER_PASSES_PADDING_H_

#include <optional>

#include "runtime/compiler/passes/views.h"

namespace quern::passes {

// A convolution's input, as an image and the border that a ConstantPad has put around it.
struct Padding {
  View image;
  Extents pads;  // As a window's.
  float value;
};

std::optional<Padding> FindPadding(const Editor& editor, const Node& convolution);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_PADDING_H_
