// Concatenations and transpositions that move nothing: the step before writes its result where they
// would have put it.

#ifndef QUERN_PLUGINS_COMMON_IN_PLACE_H_
#define QUERN_PLUGINS_COMMON_IN_PLACE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ir/graph.h"
#include "plugins/common/fusion.h"

namespace quern {

// Changes groups' destinations, and the operands that read them, wherever `can_run` accepts each
// group so changed. A concatenation keeps its group, whose inputs may have been joined; those that
// equal their slot are in place.
void WriteInPlace(const Graph& graph, absl::FunctionRef<bool(const Group&)> can_run,
                  std::vector<Group>& groups);

// Where each input of a concatenation goes.
std::vector<Operand> SlotsOf(const Group& concat);

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_IN_PLACE_H_
