#include <algorithm>
#include <iostream>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "tools/command/commands.h"
#include "tools/command/dot.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

void PrintSection(std::string_view title, const Table& table) {
  table.Print(std::cout << title << '\n', "  ");
}

void PrintPorts(std::string_view title, const std::vector<const quern_port*>& ports) {
  Table table("ll");
  for (const quern_port* port : ports) table.Add({port->name, PortText(*port)});
  PrintSection(title, table);
}

void PrintModel(const Graph& graph) {
  constexpr size_t kLongestValue = 100;
  Table metadata("ll");
  for (const char* key : graph.metadata_keys()) {
    std::string value = graph.Metadata(key);
    if (value.size() > kLongestValue) {
      value.replace(value.find_last_of(" ,", kLongestValue) + 1, std::string::npos, "...");
    }
    if (!value.empty()) metadata.Add({key, value});
  }
  PrintSection("Metadata", metadata);
  PrintPorts("Inputs", graph.inputs());
  PrintPorts("Outputs", graph.outputs());

  std::map<std::string, size_t> counts;
  for (const quern_node* node : graph.nodes()) ++counts[node->op];
  Table operators("lr");
  for (const auto& [op, count] : counts) operators.Add({op, absl::StrCat(count)});
  PrintSection("Operators", operators);
}

void PrintSteps(const Session& session) {
  Table table("lllll");
  table.Add({"Target", "Implementation", "Layer", "Operators", "Note"});
  size_t fallen = 0;
  size_t as_bits = 0;
  const std::vector<const quern_step*> steps = session.instance.steps();
  for (const quern_step* step : steps) {
    const bool falls_back = *step->fallback != '\0';
    const bool bits = std::string_view(step->ops).find("BinaryConv") != std::string_view::npos;
    fallen += falls_back ? 1 : 0;
    as_bits += bits ? 1 : 0;
    table.Add({step->target, step->implementation, step->name, step->ops,
               absl::StrCat(bits ? "runs as bits " : "", falls_back ? "falls back: " : "",
                            step->fallback)});
  }
  PrintSection(absl::StrCat("Layers on ", DeviceText(session.program.device())), table);
  std::cout << steps.size() << " layers";
  if (fallen > 0) std::cout << ", " << fallen << " falling back";
  if (as_bits > 0) std::cout << ", " << as_bits << " as bits";
  std::cout << '\n';
}

void PrintAxes(Session& session) {
  Table table("lrrl");
  table.Add({"Input", "Axis", "Extent", "Plans"});
  const std::vector<const quern_axis*> axes = session.instance.Axes();
  for (const quern_axis* axis : axes) {
    const char* node = axis->fixed_by;
    const std::string plans = node == nullptr    ? "free: one plan serves many extents"
                              : *node != '\0'    ? absl::StrCat("fixed by \"", node, "\"")
                              : axis->extent < 2 ? "0 and 1 have their own; give a larger --shape"
                                                 : "one for each extent, on this target";
    table.Add({axis->input, absl::StrCat(axis->axis), absl::StrCat(axis->extent), plans});
  }
  if (!axes.empty()) PrintSection("Open axes", table);
}

// Only compiling tells whether such a model runs as bits, which is what its owner wants to know.
bool MayRunAsBits(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const quern_node* node) {
    const std::string_view op = node->op;
    return op == "Sign" || op.ends_with("BipolarQuant") || op.ends_with("MultiThreshold");
  });
}

bool NeedsCompiling(const Request& request) {
  return request.dot || !request.engine_options.empty() || !request.profile.empty() ||
         !request.inputs.empty() || !request.shapes.empty();
}

void InspectCompiled(const Request& request) {
  Session session(request, Missing::kMakeUp);
  session.instance.Run();  // Data may decide which layers there are.
  if (request.dot) {
    std::cout << DrawSteps(session.graph, session.instance.steps());
  } else {
    PrintAxes(session);
    PrintSteps(session);
  }
  Profile(request, session.instance);
}

}  // namespace

void Inspect(const Request& request) {
  const Graph graph(request.model);
  if (!request.dot) PrintModel(graph);
  if (NeedsCompiling(request)) return InspectCompiled(request);
  try {
    if (MayRunAsBits(graph)) InspectCompiled(request);
  } catch (const Error& error) {
    Tell(absl::StrCat("cannot tell which layers run as bits: ", error.what()));
  }
}

}  // namespace quern::tools
