// Runs folders laid out as ONNX's node tests are: model.onnx beside test_data_set_N/input_K.pb and
// output_K.pb.
//
//   cpu_test [FOLDER]... [--every=N] [--ENGINE_OPTION=VALUE]...
//
// A FOLDER is one case, or holds several. Without any there are four groups: Node, from
// QUERN_ONNX_NODE_TESTS, of which --every takes a fixed sample; and Cases, MoreCases and Models,
// from QUERN_TEST_DATA.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "testing/conformance/flags.h"
#include "testing/onnx_cases/scope.h"
#include "tools/arrays/compare.h"
#include "tools/arrays/fail.h"
#include "tools/arrays/files.h"
#include "tools/arrays/tensor_proto.h"

namespace quern::onnx_cases {
namespace {

namespace fs = std::filesystem;
using tools::Array;
using tools::Tolerance;

using Rule = std::function<Tolerance(int32_t type)>;

// ONNX's own rule, but that sums may cancel in another order, and that its 16-bit answers were
// themselves rounded at each step.
Tolerance ForOperator(int32_t type) {
  if (type == QUERN_BFLOAT16) return {.of_element = 0x1p-6, .of_largest = 0x1p-7};
  if (type == QUERN_FLOAT16) return {.of_element = 0x1p-9, .of_largest = 0x1p-10};
  return {.absolute = 1e-7, .of_element = 1e-3, .of_largest = 1e-6};
}
Tolerance ForSmallCase(int32_t /*type*/) { return {.absolute = 1e-4, .of_element = 1e-3}; }
Tolerance ForNetwork(int32_t /*type*/) { return {.of_largest = 1e-3}; }

// The folders in `parent` that hold this file, in order.
std::vector<fs::path> FoldersWith(const fs::path& parent, const char* file) {
  std::vector<fs::path> folders;
  for (const fs::path& folder : fs::directory_iterator(parent)) {
    if (fs::exists(folder / file)) folders.push_back(folder);
  }
  std::ranges::sort(folders);
  return folders;
}

Array ReadTensor(const fs::path& data, const char* kind, size_t index) {
  const std::string path = data / absl::StrCat(kind, "_", index, ".pb");
  return tools::InContext(path, [&] { return tools::ParseTensorProto(tools::ReadFile(path)); });
}

// One instance runs all of a folder's data sets. Without a rule, only types and shapes must agree.
void RunFolder(const Engine& engine, const fs::path& folder, const Rule& rule) {
  const Graph graph((folder / "model.onnx").string());
  Instance instance(Program(engine, graph));
  const std::vector<fs::path> data_sets = FoldersWith(folder, "output_0.pb");
  EXPECT_FALSE(data_sets.empty()) << folder << " has no test data";
  for (const fs::path& data : data_sets) {
    std::vector<Array> inputs;
    for (const quern_port* port : graph.inputs()) {
      inputs.push_back(ReadTensor(data, "input", inputs.size()));
      instance.SetInput(port->name, inputs.back().tensor());
    }
    instance.Run();
    size_t index = 0;
    for (const quern_port* port : graph.outputs()) {
      const Array actual(instance.Output(port->name));
      const Array expected = ReadTensor(data, "output", index++);
      if (rule == nullptr) {
        EXPECT_EQ(actual.TypeText(), expected.TypeText());
        continue;
      }
      const tools::Comparison comparison = Compare(actual, expected, rule(expected.type()));
      EXPECT_TRUE(comparison.ok()) << port->name << " of " << data << ": " << comparison.mismatch;
    }
    EXPECT_FALSE(fs::exists(data / absl::StrCat("output_", index, ".pb"))) << "an output is lost";
  }
}

class Registry {
 public:
  explicit Registry(const Options& options) : engine_(options) {}

  void AddFolders(const char* group, const fs::path& root, const Rule& rule) {
    const bool single = fs::exists(root / "model.onnx");
    for (const fs::path& folder : single ? std::vector{root} : FoldersWith(root, "model.onnx")) {
      Add(group, folder.filename(), [=, this] { RunFolder(engine_, folder, rule); });
    }
  }

  void AddOutsideData(size_t every) {
    if (const char* const root = Variable("QUERN_TEST_DATA", {"Cases", "MoreCases", "Models"})) {
      AddFolders("Cases", fs::path(root) / "cases", ForSmallCase);
      AddFolders("MoreCases", fs::path(root) / "more_cases", ForSmallCase);
      AddFolders("Models", fs::path(root) / "models", ForNetwork);
    }
    if (const char* const root = Variable("QUERN_ONNX_NODE_TESTS", {"Node"})) {
      const std::vector<fs::path> folders = FoldersWith(root, "model.onnx");
      for (size_t i = 0; i < folders.size(); i += every) {
        Add("Node", folders[i].filename(), [this, folder = folders[i]] { RunNodeTest(folder); });
      }
      if (every == 1) Add("Node", "AtLeast97PercentPass", [this] { CheckFloor(); });
    }
  }

 private:
  class Test : public ::testing::Test {
   public:
    explicit Test(std::function<void()> body) : body_(std::move(body)) {}
    void TestBody() override { body_(); }

   private:
    std::function<void()> body_;
  };

  static void Add(const char* group, const std::string& name, const std::function<void()>& body) {
    ::testing::RegisterTest(group, name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [body] { return new Test(body); });
  }

  // If the variable is not set, each group gets a test that says so.
  static const char* Variable(const char* name, const std::vector<const char*>& groups) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
    for (const char* group : groups) {
      Add(group, "All", [name] { GTEST_SKIP() << name << " is not set"; });
    }
    return nullptr;
  }

  // Any node test may be refused as unsupported. None may fail in another way.
  void RunNodeTest(const fs::path& folder) {
    const std::string name = folder.filename();
    const bool in_scope = InScope(name, tools::ReadFile(folder / "model.onnx"));
    in_scope_ += in_scope ? 1 : 0;
    try {
      RunFolder(engine_, folder, IsRandom(name) ? nullptr : ForOperator);
      passed_ += in_scope && !::testing::Test::HasFailure() ? 1 : 0;
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), QUERN_UNSUPPORTED) << error.what();
      if (in_scope) GTEST_SKIP() << "refused: " << error.what();
    }
  }

  void CheckFloor() const {
    std::cout << passed_ << " of the " << in_scope_ << " node tests in scope pass\n";
    EXPECT_GT(in_scope_, 0);
    EXPECT_GE(100 * passed_, 97 * in_scope_);
  }

  Engine engine_;
  int in_scope_ = 0;
  int passed_ = 0;
};

}  // namespace
}  // namespace quern::onnx_cases

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  quern::conformance::Flags flags(argc, argv);
  const double every = std::max(1.0, flags.TakeNumber("every", 1));
  quern::onnx_cases::Registry registry(flags.EngineOptions());
  if (flags.words().empty()) registry.AddOutsideData(static_cast<size_t>(every));
  for (const std::string& folder : flags.words()) {
    registry.AddFolders("Folder", std::filesystem::canonical(folder),
                        quern::onnx_cases::ForNetwork);
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << "onnx_cases: " << error.what() << '\n';
  return 1;
}
