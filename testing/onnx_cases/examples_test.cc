// Runs examples.txt, and checks the table that is made from it. To write that table anew:
//
//   ./dev bazel run //testing/onnx_cases:examples_test

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/compiler/lower/listing.h"
#include "testing/onnx_cases/example.h"
#include "tools/arrays/compare.h"
#include "tools/arrays/files.h"

namespace quern::onnx_cases {
namespace {

using tools::Array;

std::vector<Array> Evaluate(const Engine& engine, const Example& example) {
  const Graph graph(std::as_bytes(std::span(example.model)));
  Instance instance(Program(engine, graph));
  for (size_t i = 0; const quern_port* port : graph.inputs()) {
    instance.SetInput(port->name, example.inputs[i++].tensor());
  }
  instance.Run();
  std::vector<Array> outputs;
  for (const quern_port* port : graph.outputs()) outputs.emplace_back(instance.Output(port->name));
  return outputs;
}

void ExpectSamples(const Array& output, const std::vector<double>& samples) {
  ASSERT_GE(output.count(), samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    const size_t place = i * (output.count() - 1) / std::max<size_t>(samples.size() - 1, 1);
    const auto found = static_cast<double>(output[place]);
    if (found == samples[i]) continue;
    // Floats are written with four digits.
    const double tolerance = tools::IsFloat(output.type()) ? 1e-5 + 1e-3 * std::abs(found) : 0;
    EXPECT_TRUE(std::isfinite(found));
    EXPECT_NEAR(found, samples[i], tolerance) << "at " << place;
  }
}

TEST(Examples, GiveWhatTheySay) {
  const Engine reference({{"target", "reference"}});
  const Engine cpu;
  for (const Example& example : ReadExamples()) {
    SCOPED_TRACE(example.line);
    try {
      const std::vector<Array> expected = Evaluate(reference, example);
      EXPECT_EQ(example.refusal, "") << "it ran";
      ExpectSamples(expected[0], example.samples);
      for (size_t i = 0; const Array& output : Evaluate(cpu, example)) {
        EXPECT_EQ(Compare(output, expected[i++], {.absolute = 1e-6, .of_largest = 1e-5}).mismatch,
                  "");
      }
    } catch (const Error& error) {
      EXPECT_NE(example.refusal, "") << error.what();
      EXPECT_THAT(error.what(), testing::HasSubstr(example.refusal));
    }
  }
}

TEST(Examples, UnpoolIntoTheGivenShapeForPyTorch) {
  const std::vector<Example> examples = ReadExamples();
  const auto refused = std::ranges::find_if(examples, [](const Example& example) {
    return example.operators[0] == "MaxUnpool" && !example.refusal.empty();
  });
  ASSERT_NE(refused, examples.end());
  Example example = *refused;
  example.model += "\x12\x07pytorch";  // The field producer_name.
  ExpectSamples(Evaluate(Engine(), example)[0], {5, 6, 7, 0});
}

TEST(Examples, ShowEveryOperator) {
  std::set<std::string_view> missing;
  for (const std::string_view op : ListOperators()) missing.insert(op);
  for (const Example& example : ReadExamples()) {
    for (const std::string& op : example.operators) missing.erase(op);
  }
  EXPECT_THAT(missing, testing::IsEmpty());
}

// Stops where it would begin to build kernels, which is after the plugin has taken all nodes.
Engine OpenWithoutFallback(const char* target) {
  Options options = {{"target", target}, {"fallback", "false"}, {"disk_cache", "false"}};
  quern_callbacks callbacks = {};
  callbacks.progress = [](void*, const char*, size_t, size_t) { return 1; };
  options.SetCallbacks(callbacks);
  return Engine(options);
}

bool Takes(const Engine& engine, const Example& example) {
  try {
    Evaluate(engine, example);
    return true;
  } catch (const Error& error) {
    return error.code() == QUERN_CANCELLED;
  }
}

TEST(Examples, KeepQuantisedLayersOnThePlugin) {
  const Engine cpu = OpenWithoutFallback("cpu");
  for (const Example& example : ReadExamples()) {
    if (example.section != "Without fallback") continue;
    EXPECT_TRUE(Takes(cpu, example)) << example.line;
  }
}

// An operator's first example stands for it.
std::string OperatorTable(const Engine& cpu, const Engine& opencl) {
  std::string table = "| Family | Operators | `cpu` | `opencl` |\n|---|---|---|---|\n";
  std::vector<std::string> sections;
  std::map<std::string, std::map<std::string, std::set<std::string>, std::greater<>>> rows;
  std::set<std::string> seen;
  for (const Example& example : ReadExamples()) {
    if (example.section == "Canonical") break;
    for (const std::string& op : example.operators) {
      if (!seen.insert(op).second) continue;
      if (!rows.contains(example.section)) sections.push_back(example.section);
      const std::string cells = absl::StrCat(Takes(cpu, example) ? "yes" : "no", " | ",
                                             Takes(opencl, example) ? "yes" : "no");
      rows[example.section][cells].insert(op.substr(op.rfind(':') + 1));
    }
  }
  for (std::string& section : sections) {
    for (const auto& [cells, ops] : rows[section]) {
      absl::StrAppend(&table, "| ", std::exchange(section, ""), " | ", absl::StrJoin(ops, ", "),
                      " | ", cells, " |\n");
    }
  }
  return table;
}

TEST(Examples, MakeTheManualsTable) {
  const std::string table =
      OperatorTable(OpenWithoutFallback("cpu"), OpenWithoutFallback("opencl"));
  const char* const checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  const std::string path = absl::StrCat(checkout != nullptr ? checkout : ".", "/docs/operators.md");
  std::string page = tools::ReadFile(path);
  const size_t begin = page.find("| Family |");
  ASSERT_NE(begin, std::string::npos);
  const size_t length = page.find("\n\n", begin) + 1 - begin;
  if (checkout != nullptr) return tools::WriteFile(path, page.replace(begin, length, table));
  EXPECT_EQ(page.substr(begin, length), table)
      << "Update it with: ./dev bazel run //testing/onnx_cases:examples_test";
}

}  // namespace
}  // namespace quern::onnx_cases
