#include "tools/command/json.h"

#include <nlohmann/json.hpp>

namespace quern::tools {
namespace {

using Json = nlohmann::ordered_json;

// Names need not be UTF-8.
std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

const char* KindName(int32_t kind) {
  return kind == QUERN_DEVICE_CPU ? "cpu" : kind == QUERN_DEVICE_GPU ? "gpu" : "accelerator";
}

}  // namespace

std::string DevicesJson(std::span<const quern_device_info* const> devices) {
  Json list = Json::array();
  for (const quern_device_info* device : devices) {
    list.push_back({{"target", device->target},
                    {"name", device->name},
                    {"platform", device->platform},
                    {"driver", device->driver},
                    {"kind", KindName(device->kind)},
                    {"memory_bytes", device->memory_bytes}});
  }
  return Dump(list);
}

std::string BenchJson(const quern_device_info& device, std::span<const Input> inputs,
                      const Timings& timings) {
  Json shapes = Json::object();
  for (const Input& input : inputs) shapes[input.name] = input.array.shape();
  return Dump({{"target", device.target},
               {"device", device.name},
               {"shapes", shapes},
               {"runs", timings.runs},
               {"median_ms", timings.median_ms},
               {"min_ms", timings.min_ms},
               {"p90_ms", timings.p90_ms},
               {"load_ms", timings.load_ms},
               {"first_run_ms", timings.first_run_ms},
               {"peak_rss_mb", timings.peak_rss_mb}});
}

std::string TraceJson(std::span<const quern_step* const> steps) {
  Json events = Json::array();
  for (const quern_step* step : steps) {
    Json nodes = Json::array();
    for (const char* node : std::span(step->node_names, step->node_count)) nodes.push_back(node);
    events.push_back({{"name", step->name},
                      {"cat", step->target},
                      {"ph", "X"},
                      {"ts", step->start_us},
                      {"dur", step->duration_us},
                      {"pid", 0},
                      {"tid", 0},
                      {"args",
                       {{"ops", step->ops},
                        {"implementation", step->implementation},
                        {"nodes", nodes},
                        {"operations", step->operations},
                        {"bytes", step->bytes}}}});
  }
  return Dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace quern::tools
