#ifndef QUERN_TOOLS_COMMAND_COMMAND_LINE_H_
#define QUERN_TOOLS_COMMAND_COMMAND_LINE_H_

#include <optional>

#include "tools/command/request.h"

namespace quern::tools {

// Returns nothing if it has printed the help or the version. Throws UsageError.
std::optional<Request> ParseCommandLine(int argc, const char* const* argv);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_COMMAND_LINE_H_
