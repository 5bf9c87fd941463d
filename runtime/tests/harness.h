// What the tests of the C API share. They see the runtime only as an embedder does.

#ifndef QUERN_RUNTIME_TESTS_HARNESS_H_
#define QUERN_RUNTIME_TESTS_HARNESS_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "quern/quern.hpp"

// Expects the statements to throw an error of that code, whose message holds that text.
#define EXPECT_FAILS(code, text, ...) EXPECT_TRUE(Fails(code, text, [&] { __VA_ARGS__; }))

// Runs a suite's tests on the CPU; on a device with its own memory and queue; and on one that also
// leaves every other node to the CPU.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define QUERN_ON_EACH_TARGET(suite)                                            \
  class suite : public OnTarget {};                                            \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("cpu", "remote", "split"), \
                           [](const auto& info) { return info.param; })
// NOLINTEND(bugprone-macro-parentheses)

namespace quern::test {

using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;
using Settings = std::initializer_list<std::pair<Text, Text>>;

// From the folder that tests run in.
inline constexpr char kRemotePlugin[] = "testing/plugins/libquern_remote.so";

testing::AssertionResult Fails(int32_t code, const std::string& text,
                               const std::function<void()>& call);
testing::AssertionResult Holds(const std::string& text, const std::string& part);

// Within 1e-4 of the largest magnitude.
testing::AssertionResult Near(const Floats& actual, const Floats& expected);

// `target` is one of QUERN_ON_EACH_TARGET's, or any other.
Options OptionsFor(const std::string& target, Settings settings = {});

class OnTarget : public testing::TestWithParam<std::string> {
 protected:
  bool on_cpu() const { return GetParam() == "cpu"; }
  Instance InstanceOf(const Graph& graph) const { return Instance(Program(engine, graph)); }

  const Engine engine{OptionsFor(GetParam(), {{"threads", "2"}})};
};

// From -1 to 1.
Floats Random(const Ints& shape, uint32_t seed = 1);

Floats FloatsOf(const Tensor& tensor);
Ints ShapeOf(const Tensor& tensor);

// Runs an instance of one input and one output.
Floats Apply(Instance& instance, const Floats& input, const Ints& shape);

// What the reference evaluator makes of the same.
Floats Expected(const Graph& graph, const Floats& input, const Ints& shape);

// Three convolutions, a residual sum and a pooling, from "x" [N, 3, H, W] to "y" [N, 4, H/2, W/2].
Graph Network(const Ints& shape = {-1, 3, -1, -1});

Graph Load(const std::string& onnx);
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& bytes);

// An embedder's allocator and log, which keep account. They outlive the engine.
struct Account {
  Options With(Options options);

  size_t allocations = 0, bytes_held = 0;
  std::string log;
};

}  // namespace quern::test

#endif  // QUERN_RUNTIME_TESTS_HARNESS_H_
