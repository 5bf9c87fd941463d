// --profile: where the time goes.

#ifndef QUERN_TOOLS_COMMAND_PROFILE_H_
#define QUERN_TOOLS_COMMAND_PROFILE_H_

#include "quern/quern.hpp"
#include "tools/command/request.h"

namespace quern::tools {

// If the request has --profile, runs the instance a few more times, writes the trace, and prints
// the layers' median times: to standard error if standard output is for a program.
void Profile(const Request& request, Instance& instance);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_PROFILE_H_
