#include <algorithm>
#include <cmath>
#include <iostream>
#include <limits>
#include <numeric>

#include "absl/strings/str_format.h"
#include "base/os/path.h"
#include "tools/arrays/fail.h"
#include "tools/arrays/files.h"
#include "tools/arrays/npy.h"
#include "tools/command/commands.h"
#include "tools/command/labels.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

// The elements if they are few, else their range.
std::string Summary(const Array& array) {
  constexpr size_t kFew = 10;
  std::string text;
  if (array.count() <= kFew) {
    for (size_t i = 0; i < array.count(); ++i) {
      absl::StrAppend(&text, i > 0 ? ", " : "", NumberText(array[i], array.type()));
    }
    return absl::StrCat("[", text, "]");
  }
  Number least = kInfinity;
  Number most = -kInfinity;
  Number sum = 0;
  size_t numbers = 0;
  for (size_t i = 0; i < array.count(); ++i) {
    const Number x = array[i];
    if (std::isnan(x)) continue;
    least = std::min(least, x);
    most = std::max(most, x);
    sum += x;
    ++numbers;
  }
  if (numbers == 0) return "all NaN";
  text = absl::StrCat("min ", NumberText(least, array.type()), ", max ",
                      NumberText(most, array.type()), ", mean ",
                      NumberText(sum / numbers, QUERN_FLOAT64));
  if (numbers < array.count()) absl::StrAppend(&text, ", ", array.count() - numbers, " NaN");
  return text;
}

// The last extent above 1, so that 1x1000x1x1 is a thousand scores too.
size_t ClassCount(const Array& scores) {
  const Shape& shape = scores.shape();
  const auto last = std::find_if(shape.rbegin(), shape.rend(), [](int64_t n) { return n > 1; });
  return last == shape.rend() ? 1 : *last;
}

// The first output, or the first that the labels fit.
const Array& FindScores(const std::vector<Array>& outputs, const Request& request, size_t labels) {
  if (outputs.empty()) Fail("the model has no output to take scores from");
  if (labels == 0) return outputs.front();
  const auto fitting = std::ranges::find(outputs, labels, ClassCount);
  if (fitting == outputs.end()) {
    Fail("\"", request.labels, "\" has ", labels, " lines, but the model's output, ",
         outputs.front().TypeText(), ", has ", ClassCount(outputs.front()), " classes");
  }
  return *fitting;
}

void PrintBest(const Array& scores, size_t top, const std::vector<std::string>& labels) {
  const size_t classes = ClassCount(scores);
  top = std::min(top, classes);
  std::vector<size_t> order(classes);
  for (size_t first = 0; first < scores.count(); first += classes) {
    const auto rank = [&](size_t i) {
      const Number score = scores[first + i];
      return std::pair(std::isnan(score) ? kInfinity : -score, i);
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + top, {}, rank);

    Table table("rrl");
    table.Add({"Class", "Score", labels.empty() ? "" : "Label"});
    for (const size_t i : std::span(order).first(top)) {
      table.Add({absl::StrCat(i), NumberText(scores[first + i], scores.type()),
                 labels.empty() ? "" : labels[i]});
    }
    std::cout << '\n';
    if (scores.count() > classes) std::cout << "Item " << first / classes << '\n';
    table.Print(std::cout);
  }
}

void ReportOutputs(const Session& session, const Request& request,
                   const std::vector<std::string>& labels) {
  std::vector<Array> outputs;
  Table table("lll");
  for (const quern_port* port : session.graph.outputs()) {
    const Array& output = outputs.emplace_back(session.instance.Output(port->name));
    table.Add({port->name, output.TypeText(), Summary(output)});
  }
  for (size_t i = 0; !request.output_dir.empty() && i < outputs.size(); ++i) {
    WriteFile(os::JoinPath(request.output_dir, absl::StrCat("output_", i, ".npy")),
              SerializeNpy(outputs[i]));
  }
  table.Print(std::cout);
  if (request.top || !labels.empty()) {
    PrintBest(FindScores(outputs, request, labels.size()), request.top.value_or(5), labels);
  }
}

}  // namespace

void Run(const Request& request) {
  std::vector<std::string> labels;
  if (!request.labels.empty()) labels = ReadLabels(request.labels);
  Session session(request, Missing::kRefuse);
  const Stopwatch watch;
  session.instance.Run();
  const double run_ms = watch.ms();
  session.ReportFallback();

  std::cout << "Ran on " << DeviceText(session.program.device()) << '\n';
  if (request.verbose) {
    Tell(absl::StrFormat("loaded in %.1f ms, ran in %.1f ms", session.load_ms, run_ms));
  }
  if (request.engine_options.contains("single_kernel")) {
    std::cout << "The outputs are not valid, because --single-kernel runs only one layer.\n";
  } else {
    ReportOutputs(session, request, labels);
  }
  Profile(request, session.instance);
}

}  // namespace quern::tools
