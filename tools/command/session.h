// A model made ready to run as the command line asks.

#ifndef QUERN_TOOLS_COMMAND_SESSION_H_
#define QUERN_TOOLS_COMMAND_SESSION_H_

#include <chrono>
#include <string>
#include <vector>

#include "quern/quern.hpp"
#include "tools/command/inputs.h"
#include "tools/command/request.h"

namespace quern::tools {

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The engine's options, with warnings and progress going to standard error.
Options EngineOptions(const Request& request);

// "opencl: NVIDIA H100".
std::string DeviceText(const quern_device_info& device);

struct Session {
  // Loads, compiles, binds the inputs and prepares for their shapes.
  Session(const Request& request, Missing missing);

  // Says on standard error if any of the last run's layers ran elsewhere than on the target.
  void ReportFallback() const;

  // The members are in the order of their making, which finds a user's mistakes soonest.
  double load_ms = 0;  // Without the time that the inputs took.
  Options options;
  Graph graph;
  std::vector<Input> inputs;
  Engine engine;
  Program program;
  Instance instance;

 private:
  template <typename Make>
  auto Timed(const Make& make);
};

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_SESSION_H_
