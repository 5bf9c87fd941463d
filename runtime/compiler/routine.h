// A graph whose shapes are not known yet: a model, the body of a loop, or what is left of either
// once the values that decide its shapes have been computed.

#ifndef QUERN_RUNTIME_COMPILER_ROUTINE_H_
#define QUERN_RUNTIME_COMPILER_ROUTINE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/ir/graph.h"

namespace quern {

// Where a register or a routine's input holds a sequence, this is its type's element.
inline constexpr Type kSequenceType = Type::kUnknown;

struct Routine {
  Graph graph;

  // For each input, whether the routine is specialised for its elements as well as for its type.
  std::vector<bool> deciding = {};

  // For each input, which of its numbers in a StageKey are known to differ from call to call. So
  // the rest of a stage with free axes has them from the start. Lists may be short.
  std::vector<std::vector<bool>> varying = {};

  // For each output, its place among those of the model or body that this is the rest of. By
  // default, its own.
  std::vector<size_t> output_places = {};

  bool repeats = false;  // It is a loop's body, or a part of one.
  int64_t serial = 0;    // No other routine has it.
};

// Gives it its serial, and the defaults for what its lists lack.
std::shared_ptr<const Routine> MakeRoutine(Routine routine);

// Applies SeparateCounts to a graph and to all of its subgraphs.
void SeparateAllCounts(Graph& graph);

bool IsControlFlow(std::string_view op);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_ROUTINE_H_
