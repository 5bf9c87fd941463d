// Finds the integer tensors that rise or fall evenly along each axis, as positions do. Exporters
// compute masks and gather rows with them. With static shapes they are constants; with extents that
// vary they are Iotas and Literals, moved and added. Both are read here into one form.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_RAMPS_H_
#define QUERN_RUNTIME_COMPILER_PASSES_RAMPS_H_

#include <optional>
#include <unordered_map>

#include "runtime/compiler/passes/editor.h"
#include "runtime/compiler/passes/strided_map.h"

namespace quern::passes {

// Element (i, j, ...) is first + i * steps[0] + j * steps[1] + ...
struct Ramp {
  // The ramp in the shape `to`, after a movement, if it is still one.
  std::optional<Ramp> Moved(const StridedMap& movement, const Extents& to) const;

  // This plus `factor` times `other`, which has its rank; they broadcast.
  Ramp Plus(const Ramp& other, Extent factor) const;

  // Whether all elements lie in [lowest, highest]. Only if so does it record that.
  bool LiesIn(Extent lowest, Extent highest) const;

  Extents shape;
  Extents steps;  // 0 where the extent is 1.
  Extent first;
};

class RampFinder {
 public:
  explicit RampFinder(const Editor& editor) : editor_(editor) {}

  std::optional<Ramp> Find(ValueId value, int depth = 0);

 private:
  std::optional<Ramp> OfNode(const Node& node, int depth);
  std::optional<Ramp> OfFlatIndex(const Node& node, int depth);

  const Editor& editor_;
  std::unordered_map<ValueId, std::optional<Ramp>> found_;
};

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_RAMPS_H_
