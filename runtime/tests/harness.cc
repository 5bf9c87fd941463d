#include "runtime/tests/harness.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>

namespace quern::test {

testing::AssertionResult Fails(int32_t code, const std::string& text,
                               const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == code) return Holds(error.what(), text);
    return testing::AssertionFailure() << "its code is " << error.code() << ": " << error.what();
  }
  return testing::AssertionFailure() << "it succeeds";
}

testing::AssertionResult Holds(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "<" << part << "> is not in <" << text << ">";
}

testing::AssertionResult Near(const Floats& actual, const Floats& expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= 1e-4f * largest) continue;
    return testing::AssertionFailure() << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

Options OptionsFor(const std::string& target, Settings settings) {
  Options options = {{"target", target == "split" ? "remote" : target.c_str()},
                     {"plugin_path", kRemotePlugin}};
  if (target == "remote") options.Set("remote.declines", "none");
  for (const auto& [name, value] : settings) options.Set(name, value);
  return options;
}

Floats Random(const Ints& shape, uint32_t seed) {
  Floats values(Tensor(QUERN_UINT8, shape).bytes());
  uint64_t state = seed;
  for (float& value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = static_cast<float>(state >> 40) / (1 << 23) - 1;
  }
  return values;
}

Floats FloatsOf(const Tensor& tensor) {
  const std::span<const float> elements = tensor.elements<const float>();
  return {elements.begin(), elements.end()};
}

Ints ShapeOf(const Tensor& tensor) { return {tensor.shape().begin(), tensor.shape().end()}; }

Floats Apply(Instance& instance, const Floats& input, const Ints& shape) {
  instance.SetInput(nullptr, {input, shape});
  instance.Run();
  return FloatsOf(instance.Output());
}

Floats Expected(const Graph& graph, const Floats& input, const Ints& shape) {
  Instance reference(Program(Engine(OptionsFor("reference")), graph));
  return Apply(reference, input, shape);
}

Graph Network(const Ints& shape) {
  Builder b;
  const auto convolve = [&](int32_t x, const Ints& filters, const char* attributes) {
    const Floats weights = Random(filters, x + 1), bias = Random({filters[0]});
    return b.Op("Conv", {x, b.Constant({weights, filters}), b.Constant({bias, {filters[0]}})},
                attributes);
  };
  const int32_t x = b.Input("x", QUERN_FLOAT32, shape);
  const int32_t stem = b.Op("Relu", {convolve(x, {8, 3, 3, 3}, "name=stem pads=[1,1,1,1]")});
  const int32_t sum = b.Op("Add", {convolve(stem, {8, 8, 3, 3}, "pads=[1,1,1,1]"), stem});
  const int32_t pool = b.Op("MaxPool", {sum}, "name=pool kernel_shape=[2,2] strides=[2,2]");
  b.Output("y", convolve(pool, {4, 8, 1, 1}, "name=head"));
  return b.Finish();
}

Graph Load(const std::string& onnx) { return Graph(std::as_bytes(std::span(onnx))); }

std::string ReadFile(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

void WriteFile(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }

Options Account::With(Options options) {
  static std::mutex mutex;
  quern_callbacks callbacks = {};
  callbacks.context = this;
  callbacks.log = [](void* self, int32_t /*level*/, const char* message) {
    const std::lock_guard lock(mutex);
    static_cast<Account*>(self)->log.append(message).append("\n");
  };
  callbacks.allocate = [](void* self, size_t size, size_t alignment) {
    const std::lock_guard lock(mutex);
    ++static_cast<Account*>(self)->allocations;
    static_cast<Account*>(self)->bytes_held += size;
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
  };
  callbacks.deallocate = [](void* self, void* memory, size_t size) {
    const std::lock_guard lock(mutex);
    static_cast<Account*>(self)->bytes_held -= size;
    std::free(memory);
  };
  options.SetCallbacks(callbacks);
  return options;
}

}  // namespace quern::test
