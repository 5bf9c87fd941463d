#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

#include "runtime/onnx/test_writer.h"
#include "testing/fuzz/targets.h"
#include "testing/onnx_cases/example.h"

namespace quern::fuzz {
namespace {

using tools::Array;
using tools::Shape;

// Small, so that no model that is within it takes long.
constexpr size_t kMemoryLimit = 1 << 15;

// A Loop may well have no end, so a run that takes long is cancelled.
class Watchdog {
 public:
  void Run(Instance& instance) {
    Watch(&instance);
    quern_error* const error = quern_instance_run(instance.get());
    Watch(nullptr);
    Check(error);
  }

 private:
  void Watch(Instance* instance) {
    const std::lock_guard lock(mutex_);
    watched_ = instance;
    ticks_ = 0;
  }

  void Tick(const std::stop_token& stop) {
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
      never.wait_for(lock, stop, std::chrono::milliseconds(100), [] { return false; });
      if (watched_ != nullptr && ++ticks_ > 2) watched_->Cancel();
    }
  }

  std::mutex mutex_;
  Instance* watched_ = nullptr;
  int ticks_ = 0;

  std::jthread thread_{[this](const std::stop_token& stop) { Tick(stop); }};
};

Array InputFor(const quern_port& port, size_t index, bool zero_indices) {
  Shape shape = port.rank >= 0 ? Shape(port.shape, port.shape + port.rank) : Shape{2};
  std::ranges::replace(shape, -1, 2);
  const int32_t type = port.type != QUERN_TYPE_UNKNOWN ? port.type : QUERN_FLOAT32;
  if (tools::ByteSize(type, shape) > kMemoryLimit) throw Error(QUERN_OUT_OF_MEMORY, "too large");
  if (zero_indices && (type == QUERN_INT32 || type == QUERN_INT64)) return {type, shape};
  return onnx_cases::Patterned(type, shape, index);
}

void Run(const Graph& graph, Instance& instance, bool zero_indices) {
  static Watchdog watchdog;
  std::vector<Array> inputs;
  for (const quern_port* port : graph.inputs()) {
    inputs.push_back(InputFor(*port, inputs.size(), zero_indices));
    instance.SetInput(port->name, inputs.back().tensor());
  }
  watchdog.Run(instance);
  // Copying has a sanitizer check that all of each output is there.
  for (const quern_port* port : graph.outputs()) std::ignore = Array(instance.Output(port->name));
}

// Patterned indices are often out of range, and zeros take a run past that check.
void Evaluate(const Engine& engine, const Graph& graph) {
  Instance instance(Program(engine, graph));
  try {
    Run(graph, instance, /*zero_indices=*/false);
  } catch (const Error& error) {
    if (error.code() != QUERN_OUT_OF_RANGE) throw;
    Run(graph, instance, /*zero_indices=*/true);
  }
}

Engine Open(const char* target) {
  return Engine(
      {{"target", target}, {"threads", "1"}, {"memory_limit", std::to_string(kMemoryLimit)}});
}

// The reference runs the graph as it was lowered; the CPU, what the passes make of it.
bool Accepts(std::string_view input) try {
  static const Engine kReference = Open("reference");
  const Graph graph(std::as_bytes(std::span(input)));
  Evaluate(kReference, graph);
  Evaluate(Open("cpu"), graph);  // An engine keeps all the code that it generates.
  return true;
} catch (const Error& error) {
  if (error.code() != QUERN_INTERNAL) return false;
  std::cerr << error.what() << '\n';
  std::abort();
}

// What examples.txt cannot say.
Seeds StructuredSeeds() {
  using namespace onnx::write;  // NOLINT(google-build-using-namespace)
  using onnx::write::Tensor, onnx::write::Text;
  const auto vector = [](int type) { return Int(1, type) + Text(2, Text(1, Int(1, 3))); };
  const auto scalar = [](int type) { return Int(1, type) + Text(2, ""); };
  const std::string x = Input("x", vector(QUERN_FLOAT32));
  const std::string count = Initializer(Tensor("n", QUERN_INT64, {}) + Int(7, 3));
  const auto branch = [](const char* op) { return Node(op, {"x"}, {"t"}) + Output("t"); };
  const std::string step = Input("sum") + Input("item") + Node("Add", {"sum", "item"}, {"next"}) +
                           Output("next") + Output("sum");
  const std::string turn = Input("i", scalar(QUERN_INT64)) + Input("go", scalar(QUERN_BOOL)) +
                           Input("v") +
                           Node("Concat", {"v", "x"}, {"longer"}, IntAttribute("axis", 0)) +
                           Output("go") + Output("longer") + Output("i");
  const std::string append =
      Input("i", scalar(QUERN_INT64)) + Input("go", scalar(QUERN_BOOL)) + Input("list") +
      Node("Unsqueeze", {"i", "first"}, {"end"}) + Node("Slice", {"x", "first", "end"}, {"part"}) +
      Node("SequenceInsert", {"list", "part", "i"}, {"longer"}) + Output("go") + Output("longer");
  const std::string map = Input("a") + Input("b") + Node("Mul", {"a", "b"}, {"c"}) + Output("c");
  const std::string join = Node("ConcatFromSequence", {"s"}, {"y"}, IntAttribute("axis", 0));
  const std::string sparse =
      Text(1, Floats("w", {7, 8})) + Text(2, Tensor("", 7, {2}) + Ints(7, {0, 2})) + Ints(3, {3});
  return {
      File(x + Input("c", scalar(QUERN_BOOL)) +
           Node("If", {"c"}, {"y"},
                GraphAttribute("then_branch", branch("Relu")) +
                    GraphAttribute("else_branch", branch("NonZero"))) +
           Output("y")),
      File(x + count + Node("Loop", {"n", "", "x"}, {"y", "all"}, GraphAttribute("body", turn)) +
           Output("y") + Output("all")),
      File(x + Input("zero", scalar(QUERN_FLOAT32)) +
           Node("Scan", {"zero", "x"}, {"y", "all"},
                GraphAttribute("body", step) + IntAttribute("num_scan_inputs", 1) +
                    IntsAttribute("scan_input_directions", {1})) +
           Output("y") + Output("all")),
      File(Input("x", Int(1, QUERN_FLOAT32) + Text(2, Text(1, Int(1, 2)) + Text(1, Int(1, 900)))) +
           Input("zero", scalar(QUERN_FLOAT32)) +
           Node("Scan", {"zero", "x"}, {"y"},
                GraphAttribute("body", step) + IntAttribute("num_scan_inputs", 1) +
                    IntsAttribute("scan_input_axes", {1})) +
           Output("y")),
      File(x + count + Initializer(Tensor("first", QUERN_INT64, {1}) + Int(7, 0)) +
           Node("SequenceEmpty", {}, {"none"}) +
           Node("Loop", {"n", "", "none"}, {"s"}, GraphAttribute("body", append)) + join +
           Output("y")),
      File(x + Node("SplitToSequence", {"x"}, {"items"}) +
           Node("SequenceMap", {"items", "x"}, {"s"}, GraphAttribute("body", map)) + join +
           Output("y")),
      File(x + Node("F", {"x"}, {"y"}, Domain("local") + FloatAttribute("a", 2)) + Output("y")) +
          Function("F", {"in"}, {"out"},
                   FunctionNode("Elu", {"in"}, {"out"}, Attribute("alpha", Text(21, "a")))),
      File(x + Text(15, sparse) + Input("w") + Node("Mul", {"x", "w"}, {"y"}) + Output("y")),
      File(x + Initializer(Tensor("w", 22, {3}) + Text(9, "\x87\x0f")) +
           Node("DequantizeLinear", {"w", "x"}, {"y"}, IntAttribute("axis", 0)) + Output("y")),
      File(x +
               Node("Slice", {"x"}, {"s"},
                    IntsAttribute("starts", {1}) + IntsAttribute("ends", {3})) +
               Node("Clip", {"s"}, {"y"}, FloatAttribute("max", 1)) + Output("y"),
           8),
  };
}

Seeds MakeSeeds() {
  Seeds seeds = StructuredSeeds();
  for (const onnx_cases::Example& example : onnx_cases::ReadExamples()) {
    if (example.refusal.empty()) seeds.push_back(example.model);
  }
  return seeds;
}

}  // namespace

Target OnnxTarget() { return {"onnx", Accepts, MakeSeeds, true}; }

}  // namespace quern::fuzz
