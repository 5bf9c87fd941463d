// The subcommands, each in the file of its name. They throw when they fail.

#ifndef QUERN_TOOLS_COMMAND_COMMANDS_H_
#define QUERN_TOOLS_COMMAND_COMMANDS_H_

#include "tools/command/request.h"

namespace quern::tools {

void ListDevices(const Request& request);
void Inspect(const Request& request);
void Run(const Request& request);
void Bench(const Request& request);
void Verify(const Request& request);
void Tune(const Request& request);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_COMMANDS_H_
