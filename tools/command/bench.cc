#include <algorithm>
#include <iostream>
#include <optional>

#include "absl/strings/str_format.h"
#include "base/os/program.h"
#include "tools/command/commands.h"
#include "tools/command/json.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

// Runs `count` times, or else for `budget_ms` and at least `least` times. Returns sorted times.
std::vector<double> Sample(Instance& instance, std::optional<size_t> count, double budget_ms,
                           size_t least) {
  constexpr size_t kMostByDefault = 10'000;
  std::vector<double> times;
  const Stopwatch all;
  while (times.size() < count.value_or(all.ms() < budget_ms ? kMostByDefault : least)) {
    const Stopwatch one;
    instance.Run();
    times.push_back(one.ms());
  }
  std::ranges::sort(times);
  return times;
}

// Binds each input and output to memory on the device, which the caller keeps.
std::vector<Buffer> MoveToDevice(Session& session) {
  std::vector<Buffer> buffers;
  const auto allocate = [&](const Tensor& like) {
    return Tensor(like.type(), like.shape(),
                  buffers.emplace_back(session.engine, std::max<size_t>(like.bytes(), 1)));
  };
  std::vector<std::pair<const char*, Tensor>> outputs;
  for (const quern_port* port : session.graph.outputs()) {
    outputs.emplace_back(port->name, allocate(session.instance.Output(port->name)));
  }
  for (const auto& [name, tensor] : outputs) session.instance.SetOutput(name, tensor);
  for (const Input& input : session.inputs) {
    session.instance.SetInput(input.name, allocate(input.array.tensor()));
    buffers.back().Write(std::as_bytes(std::span(input.array.bytes())));
  }
  session.instance.Prepare();
  return buffers;
}

void PrintTimings(const Session& session, const Timings& timings) {
  Table table("ll");
  table.Add({"Device", DeviceText(session.program.device())});
  for (const Input& input : session.inputs) {
    table.Add({"Input", input.name + " " + input.array.TypeText()});
  }
  table.Add(
      {"Median", absl::StrFormat("%.3f ms of %d runs (least %.3f, 90th percentile %.3f)",
                                 timings.median_ms, timings.runs, timings.min_ms, timings.p90_ms)});
  table.Add({"Load", absl::StrFormat("%.1f ms", timings.load_ms)});
  table.Add({"First run", absl::StrFormat("%.1f ms", timings.first_run_ms)});
  table.Add({"Peak memory", absl::StrFormat("%.1f MB", timings.peak_rss_mb)});
  table.Print(std::cout);
}

}  // namespace

void Bench(const Request& request) {
  Session session(request, Missing::kMakeUp);
  const double first_run_ms = Sample(session.instance, 1, 0, 0).front();
  session.ReportFallback();
  if (request.engine_options.contains("single_kernel")) {
    Tell("timing only one layer; the outputs are not valid");
    session.instance.Prepare();  // For the outputs' shapes.
  }
  std::vector<Buffer> buffers;
  if (request.on_device) buffers = MoveToDevice(session);

  Sample(session.instance, request.warmup, 200, 0);
  const std::vector<double> times = Sample(session.instance, request.runs, 1000, 5);
  const size_t runs = times.size();
  const Timings timings = {.runs = runs,
                           .median_ms = (times[(runs - 1) / 2] + times[runs / 2]) / 2,
                           .min_ms = times.front(),
                           .p90_ms = times[runs * 9 / 10],
                           .load_ms = session.load_ms,
                           .first_run_ms = first_run_ms,
                           .peak_rss_mb = os::PeakResidentBytes() / double{1 << 20}};
  if (request.json) {
    std::cout << BenchJson(session.program.device(), session.inputs, timings);
  } else {
    PrintTimings(session, timings);
  }
  Profile(request, session.instance);
}

}  // namespace quern::tools
