// A model's inputs, from files or made up.

#ifndef QUERN_TOOLS_COMMAND_INPUTS_H_
#define QUERN_TOOLS_COMMAND_INPUTS_H_

#include <string>
#include <vector>

#include "tools/arrays/array.h"
#include "tools/command/request.h"

namespace quern::tools {

struct Input {
  std::string name;
  std::string file;  // Empty if it is made up.
  Array array;
};

// What becomes of an input for which no file is given.
enum class Missing { kRefuse, kMakeUp };

// In the model's order.
std::vector<Input> GatherInputs(const Graph& graph, const Request& request, Missing missing);

// The instance borrows the arrays.
void Bind(const std::vector<Input>& inputs, Instance& instance);

// "float32 [batch, 3, 224, 224]".
std::string PortText(const quern_port& port);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_INPUTS_H_
