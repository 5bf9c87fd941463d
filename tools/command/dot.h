#ifndef QUERN_TOOLS_COMMAND_DOT_H_
#define QUERN_TOOLS_COMMAND_DOT_H_

#include <span>
#include <string>

#include "quern/quern.hpp"

namespace quern::tools {

// Graphviz source with a box for each step, joined as the model's nodes in them are.
std::string DrawSteps(const Graph& graph, std::span<const quern_step* const> steps);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_DOT_H_
