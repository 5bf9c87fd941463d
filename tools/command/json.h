// The command's JSON. One file writes it all, because the library is slow to compile.

#ifndef QUERN_TOOLS_COMMAND_JSON_H_
#define QUERN_TOOLS_COMMAND_JSON_H_

#include <span>
#include <string>

#include "quern/quern.h"
#include "tools/command/inputs.h"

namespace quern::tools {

struct Timings {
  size_t runs = 0;
  double median_ms = 0;
  double min_ms = 0;
  double p90_ms = 0;
  double load_ms = 0;
  double first_run_ms = 0;
  double peak_rss_mb = 0;
};

std::string DevicesJson(std::span<const quern_device_info* const> devices);
std::string BenchJson(const quern_device_info& device, std::span<const Input> inputs,
                      const Timings& timings);

// For chrome://tracing and Perfetto.
std::string TraceJson(std::span<const quern_step* const> steps);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_JSON_H_
