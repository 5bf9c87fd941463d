// What the runtime knows of operators before it knows any shape.
//
// An operator is one of ONNX's in its newest spelling, a canonical one, or the application's own.
// If, Loop and Scan are not operators in this sense: programs run them.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPERATORS_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPERATORS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/ir/graph.h"
#include "base/ir/operator_table.h"  // IWYU pragma: export
#include "runtime/reference/custom.h"

namespace quern {

// Outside of ONNX's default domain, `op` is "DOMAIN::NAME".
bool IsOperator(std::string_view op);

// Whether it is one of quern/composites.h's.
bool IsComposite(std::string_view op);

// Whether it is run as it is, and its inputs and attributes alone decide its results.
bool IsPureKernel(std::string_view op);

// Whether that input must be a constant before a Builder can emit the operator.
bool IsDecidingInput(std::string_view op, size_t index);

// Whether the operator reads nothing but its input's type, so that it always gives a constant.
bool ReadsOnlyType(std::string_view op, size_t index);

// NonZero, NonMaxSuppression, Compress and Unique give as many results as their data makes them, so
// all of that data is deciding. This splits each into a node that gives results of the largest size
// and their count, and nodes that cut them short, for which only the count is deciding. Likewise,
// of GroupQueryAttention's lengths it leaves deciding only whether the cache grows. Values keep
// their ids, and subgraphs are left as they are.
void SeparateCounts(Graph& graph);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPERATORS_H_
