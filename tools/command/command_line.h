#ifndef QUERN_TOOLS_COMMAND_COMMAND_LINE_H_
#define QUERN_TOOLS_COMMAND_COMMAND_LINE_H_

#include <optional>
#include <span>
#include <string>

#include "tools/command/request.h"

namespace quern::tools {

// Returns nothing if it has printed the help or the version. Throws UsageError.
std::optional<Request> ParseCommandLine(std::span<const std::string> arguments);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_COMMAND_LINE_H_
