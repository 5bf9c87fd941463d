#include "tools/command/profile.h"

#include <algorithm>
#include <functional>
#include <iostream>
#include <map>

#include "absl/strings/str_format.h"
#include "tools/arrays/files.h"
#include "tools/command/json.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

constexpr size_t kMostRuns = 25;
constexpr double kEnoughMs = 500;

struct Work {
  double us = 0;
  double operations = 0;
  double bytes = 0;
  size_t layers = 0;
  const quern_step* step = nullptr;  // If it is one layer.

  void operator+=(const Work& other) {
    us += other.us;
    operations += other.operations;
    bytes += other.bytes;
    layers += other.layers;
  }
};

std::vector<Work> Measure(Instance& instance) {
  std::vector<std::vector<double>> samples;
  const Stopwatch watch;
  for (size_t run = 0; run < kMostRuns && (run == 0 || watch.ms() < kEnoughMs); ++run) {
    instance.Run();
    const std::vector<const quern_step*> steps = instance.steps();
    if (steps.size() != samples.size()) samples.assign(steps.size(), {});
    for (size_t i = 0; i < steps.size(); ++i) samples[i].push_back(steps[i]->duration_us);
  }
  std::vector<Work> layers;
  for (const quern_step* step : instance.steps()) {
    std::vector<double>& us = samples[layers.size()];
    std::ranges::sort(us);
    layers.push_back({us[(us.size() - 1) / 2], step->operations, step->bytes, 1, step});
  }
  return layers;
}

std::vector<std::string> Row(const Work& work, const Work& total,
                             std::initializer_list<std::string> labels) {
  const auto ratio = [](double amount, double unit) {
    return amount > 0 && unit > 0 ? absl::StrFormat("%.1f", amount / unit) : "-";
  };
  std::vector<std::string> cells = {
      absl::StrFormat("%.3f", work.us / 1e3), ratio(100 * work.us, total.us),
      ratio(work.operations, work.us * 1e3), ratio(work.bytes, work.us * 1e3)};
  cells.insert(cells.end(), labels);
  return cells;
}

}  // namespace

void Profile(const Request& request, Instance& instance) {
  if (request.profile.empty()) return;
  std::vector<Work> layers = Measure(instance);
  WriteFile(request.profile, TraceJson(instance.steps()));

  Work total;
  std::map<std::string, Work> implementations;
  for (const Work& layer : layers) {
    total += layer;
    implementations[layer.step->implementation] += layer;
  }
  if (request.profile_rows > 0) {
    std::ranges::stable_sort(layers, std::greater(), &Work::us);
    layers.resize(std::min(layers.size(), request.profile_rows));
  }

  Table by_layer("rrrrlll");
  by_layer.Add({"ms", "%", "GFLOP/s", "GB/s", "Implementation", "Layer", "Operators"});
  for (const Work& layer : layers) {
    by_layer.Add(
        Row(layer, total, {layer.step->implementation, layer.step->name, layer.step->ops}));
  }
  Table sums("rrrrlr");
  sums.Add({"ms", "%", "GFLOP/s", "GB/s", "Implementation", "Layers"});
  for (const auto& [name, work] : implementations) {
    sums.Add(Row(work, total, {name, std::to_string(work.layers)}));
  }
  sums.Add(Row(total, total, {"all", std::to_string(total.layers)}));

  std::ostream& out = request.json || request.dot ? std::cerr : std::cout;
  by_layer.Print(out << '\n');
  sums.Print(out << '\n');
}

}  // namespace quern::tools
