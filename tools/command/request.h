// What the user asked for on the command line.

#ifndef QUERN_TOOLS_COMMAND_REQUEST_H_
#define QUERN_TOOLS_COMMAND_REQUEST_H_

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/arrays/image.h"

namespace quern::tools {

// Ends the program with status 2, where any other failure gives 1.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Request {
  void (*command)(const Request&) = nullptr;
  std::string model;
  std::map<std::string, std::string> engine_options;  // Only those that were given.
  bool verbose = false;
  bool json = false;

  std::vector<std::string> inputs;  // [NAME=]FILE
  std::vector<std::string> shapes;  // [NAME=]1x3x224x224
  PixelScaling scaling;
  unsigned seed = 0;

  std::string profile;
  size_t profile_rows = 15;

  // inspect
  bool dot = false;

  // run
  std::string output_dir;
  std::optional<size_t> top;
  std::string labels;

  // bench
  std::optional<size_t> runs;
  std::optional<size_t> warmup;
  bool on_device = false;

  // verify
  std::optional<double> tolerance;
};

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_REQUEST_H_
