#include <algorithm>
#include <iostream>
#include <map>
#include <string_view>

#include "absl/strings/str_format.h"
#include "tools/arrays/compare.h"
#include "tools/arrays/fail.h"
#include "tools/command/commands.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

// The target and the reference must draw the same random numbers.
Request Seeded(Request request) {
  std::string& seed = request.engine_options["random_seed"];
  if (seed.empty()) seed = std::to_string(request.seed);
  return request;
}

class Verifier {
 public:
  explicit Verifier(const Request& request)
      : request_(Seeded(request)),
        session_(request_, Missing::kMakeUp),
        reference_(ReferenceOptions()) {}

  void Verify() {
    session_.instance.Run();
    session_.ReportFallback();
    std::vector<const char*> names;
    for (const quern_port* port : session_.graph.outputs()) names.push_back(port->name);
    const Instance expected = Evaluate(reference_, names);

    Table table("lll");
    table.Add({"Output", "Error", "Result"});
    bool right = true;
    for (const char* name : names) {
      const Comparison comparison = CompareValue(name, session_.instance, expected);
      table.Add({name, absl::StrFormat("%.2e", comparison.error),
                 comparison.ok() ? "ok" : comparison.mismatch});
      right = right && comparison.ok();
    }
    table.Print(std::cout);
    const std::string device = DeviceText(session_.program.device());
    if (right) std::cout << device << " matches the reference\n";
    if (!right) std::cout << OneLine(FirstDifference()) << '\n';
    Profile(request_, session_.instance);
    if (!right) Fail(device, " differs from the reference");
  }

 private:
  Options ReferenceOptions() const {
    Options options = {{"target", "reference"}};
    for (const auto& [name, value] : request_.engine_options) {
      if (name == "memory_limit" || name == "random_seed") options.Set(name, value);
    }
    return options;
  }

  Instance Evaluate(const Engine& engine, const std::vector<const char*>& values) const {
    quern_compile_args args = {};
    args.struct_size = sizeof args;
    args.output_count = values.size();
    args.output_names = values.data();
    Instance instance(Program(engine, session_.graph, &args));
    Bind(session_.inputs, instance);
    instance.Run();
    return instance;
  }

  Comparison CompareValue(const char* name, const Instance& actual, const Instance& wanted) const {
    const Array expected(wanted.Output(name));
    const auto precision = request_.engine_options.find("precision");
    const bool reduced = expected.type() == QUERN_FLOAT16 || expected.type() == QUERN_BFLOAT16 ||
                         (precision != request_.engine_options.end() && precision->second != "f32");
    return Compare(Array(actual.Output(name)), expected,
                   {.of_largest = request_.tolerance.value_or(reduced ? 2e-2 : 1e-3)});
  }

  // Asks only for the values that end a layer: any other would undo the fusion that is suspected.
  std::string FirstDifference() const {
    const std::vector<const quern_node*> nodes = session_.graph.nodes();
    std::map<std::string_view, size_t> places;
    for (size_t i = 0; i < nodes.size(); ++i) places[nodes[i]->name] = i;

    std::map<size_t, const quern_step*> ending_at;  // By the place of a step's last node.
    for (const quern_step* step : session_.instance.steps()) {
      std::vector<size_t> covered;
      for (const char* name : std::span(step->node_names, step->node_count)) {
        if (places.contains(name)) covered.push_back(places[name]);
      }
      if (covered.empty()) continue;
      const quern_step*& main = ending_at[std::ranges::max(covered)];
      if (main == nullptr || step->operations > main->operations) main = step;
    }

    std::vector<const char*> values;
    std::vector<const quern_step*> steps;
    for (const auto& [place, step] : ending_at) {
      for (const int32_t value : std::span(nodes[place]->outputs, nodes[place]->output_count)) {
        if (value == QUERN_NO_VALUE) continue;
        values.push_back(session_.graph.ValueName(value));
        steps.push_back(step);
      }
    }
    const Instance actual = Evaluate(session_.engine, values);
    const Instance expected = Evaluate(reference_, values);
    for (size_t i = 0; i < values.size(); ++i) {
      const Comparison comparison = CompareValue(values[i], actual, expected);
      if (comparison.ok()) continue;
      return absl::StrFormat(R"(The first layer that differs is "%s" (%s, as %s). In "%s", %s.)",
                             steps[i]->name, steps[i]->ops, steps[i]->implementation, values[i],
                             comparison.mismatch);
    }
    return "No layer differs once its result is kept; try --no-memory-pool.";
  }

  const Request request_;
  Session session_;
  Engine reference_;
};

}  // namespace

void Verify(const Request& request) { Verifier(request).Verify(); }

}  // namespace quern::tools
