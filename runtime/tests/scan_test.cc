// Scans that are too long to unroll, and so loop.

#include <cmath>
#include <string>

#include "runtime/onnx/test_writer.h"
#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

using onnx::write::File, onnx::write::GraphAttribute, onnx::write::Initializer, onnx::write::Input;
using onnx::write::Int, onnx::write::IntAttribute, onnx::write::IntsAttribute, onnx::write::Node;
using onnx::write::Output;

// Small whole numbers, whose sums are exact.
Floats Digits(int64_t count) {
  Floats digits = Random({count});
  for (float& digit : digits) digit = std::round(8 * digit);
  return digits;
}

// "totals" are the running sums of `rows` times "gain", from "start" on, and "total" is the last.
std::string SumsModel(const std::string& attributes, int64_t opset = 17) {
  const std::string body = Input("before") + Input("row") + Output("after") + Output("after") +
                           Node("Mul", {"row", "gain"}, {"term"}) +
                           Node("Add", {"before", "term"}, {"after"});
  onnx::write::Names inputs = {"start", "rows"};
  if (opset == 8) inputs.insert(inputs.begin(), "");
  return File(
      Input("start") + Input("rows") + Input("gain") + Output("total") + Output("totals") +
          Node("Scan", inputs, {"total", "totals"},
               GraphAttribute("body", body) + IntAttribute("num_scan_inputs", 1) + attributes),
      opset);
}

QUERN_ON_EACH_TARGET(LongScan);

TEST_P(LongScan, GoesEitherWayAlongAnyAxis) {
  constexpr int64_t kLength = 1031;
  const Floats start = {100, 200}, gain = {2}, rows = Digits(2 * kLength);
  for (int form = 0; form < 16; ++form) {
    const int in_axis = form & 1, out_axis = form >> 1 & 1;
    const int in_back = form >> 2 & 1, out_back = form >> 3;
    const auto place = [&](int axis, int back, int64_t step, int column) {
      if (back != 0) step = kLength - 1 - step;
      return axis == 0 ? 2 * step + column : column * kLength + step;
    };
    const auto shape = [&](int axis) { return axis == 0 ? Ints{kLength, 2} : Ints{2, kLength}; };
    Floats total = start, totals(rows.size());
    for (int64_t step = 0; step < kLength; ++step) {
      for (const int column : {0, 1}) {
        total[column] += 2 * rows[place(in_axis, in_back, step, column)];
        totals[place(out_axis, out_back, step, column)] = total[column];
      }
    }

    Instance instance =
        InstanceOf(Load(SumsModel(IntsAttribute("scan_input_axes", {-in_axis}) +
                                  IntsAttribute("scan_output_axes", {-out_axis}) +
                                  IntsAttribute("scan_input_directions", {in_back}) +
                                  IntsAttribute("scan_output_directions", {out_back}))));
    Buffer given(engine, 4 * rows.size()), taken(engine, 4 * rows.size());
    given.Write(std::as_bytes(std::span(rows)));
    instance.SetInput("start", {start, {2}});
    instance.SetInput("gain", {gain, {}});
    instance.SetInput("rows", {rows, shape(in_axis)});
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output("total")), total) << form;
    EXPECT_EQ(FloatsOf(instance.Output("totals")), totals) << form;
    EXPECT_EQ(ShapeOf(instance.Output("totals")), shape(out_axis)) << form;

    instance.SetInput("rows", {QUERN_FLOAT32, shape(in_axis), given});
    instance.SetOutput("totals", {QUERN_FLOAT32, shape(out_axis), taken});
    instance.Run();
    Floats from_device(rows.size());
    taken.Read(std::as_writable_bytes(std::span(from_device)));
    EXPECT_EQ(from_device, totals) << form;
  }
}

TEST_P(LongScan, HasABatchAxisInOpset8) {
  Instance instance = InstanceOf(Load(SumsModel(IntsAttribute("directions", {1}), 8)));
  for (const auto& [batch, length] : {std::pair<int64_t, int64_t>{3, 1000}, {1000, 3}, {20, 700}}) {
    const Floats start(batch, 1), gain = {1}, rows = Digits(batch * length);
    Floats total = start, totals;
    for (int64_t item = 0; item < batch; ++item) {
      for (int64_t step = length; step-- > 0;) {
        totals.push_back(total[item] += rows[item * length + step]);
      }
    }
    instance.SetInput("start", {start, {batch}});
    instance.SetInput("gain", {gain, {}});
    instance.SetInput("rows", {rows, {batch, length}});
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output("total")), total);
    EXPECT_EQ(FloatsOf(instance.Output("totals")), totals);
  }
}

TEST_P(LongScan, IsPreparedWithoutElementsAndWithTheSameWorkAtAnyLength) {
  const auto prepare = [&](int64_t length) {
    Instance instance = InstanceOf(Load(ScanModel()));
    instance.SetInput("start", {QUERN_FLOAT32, {2}});
    instance.SetInput("rows", {QUERN_FLOAT32, {length, 2}});
    instance.Prepare();
    EXPECT_EQ(ShapeOf(instance.Output("totals")), (Ints{length, 2}));
    return instance.steps().size();
  };
  EXPECT_LT(prepare(3'000'000), 2 * prepare(3000));
}

TEST_P(LongScan, MayBranchOnItsDataAtEachStep) {
  const auto branch = [](const char* op) { return Node(op, {"before", "row"}, {op}) + Output(op); };
  const std::string body = Input("before") + Input("row") + Output("after") +
                           Node("Less", {"before", "row"}, {"below"}) +
                           Node("If", {"below"}, {"after"},
                                GraphAttribute("then_branch", branch("Add")) +
                                    GraphAttribute("else_branch", branch("Min")));
  Instance instance = InstanceOf(Load(File(
      Input("x") + Output("y") + Node("ReduceMax", {"x"}, {"top"}, IntAttribute("keepdims", 0)) +
      Node("Scan", {"top", "x"}, {"y"},
           GraphAttribute("body", body) + IntAttribute("num_scan_inputs", 1)))));
  const Floats x = Digits(500);
  float state = std::ranges::max(x);
  for (const float row : x) state = state < row ? state + row : row;
  EXPECT_EQ(Apply(instance, x, {500}), Floats{state});
}

TEST_P(LongScan, OfLinearAttentionContinuesItsStateAsShortOnesDo) {
  constexpr int64_t kLength = 300, kPiece = 100;
  const std::string heads = IntAttribute("q_num_heads", 2) + IntAttribute("kv_num_heads", 2);
  const auto model = [&](bool has_past) {
    return Load(
        File(Input("x") + (has_past ? Input("past") : "") + Output("y") + Output("present") +
                 Node("Sigmoid", {"x"}, {"open"}) + Node("Log", {"open"}, {"decay"}) +
                 Node("LinearAttention", {"x", "open", "x", has_past ? "past" : "", "decay"},
                      {"y", "present"},
                      heads + onnx::write::Attribute("update_rule", onnx::write::Text(4, "gated"))),
             27));
  };
  const Floats x = Random({kLength, 4});
  Instance pieces = InstanceOf(model(true)), whole = InstanceOf(model(false));
  Floats state(8), expected;
  for (int64_t start = 0; start < kLength; start += kPiece) {
    pieces.SetInput("x", {QUERN_FLOAT32, {1, kPiece, 4}, &x[4 * start]});
    pieces.SetInput("past", {state, {1, 2, 2, 2}});
    pieces.Run();
    std::ranges::copy(FloatsOf(pieces.Output("y")), std::back_inserter(expected));
    state = FloatsOf(pieces.Output("present"));
  }
  whole.SetInput("x", {x, {1, kLength, 4}});
  whole.Run();
  EXPECT_TRUE(Near(FloatsOf(whole.Output("y")), expected));
  EXPECT_TRUE(Near(FloatsOf(whole.Output("present")), state));
  EXPECT_LT(whole.steps().size(), pieces.steps().size() * 2);
}

TEST(LongScans, RunInRealTimeOnceTheyArePrepared) {
  Instance instance(Program(Engine(), Load(SumsModel(IntsAttribute("scan_input_axes", {1})))));
  const Floats start = {0, 0}, gain = {1}, rows(2 * 5000, 1);
  instance.SetInput("start", {QUERN_FLOAT32, {2}});
  instance.SetInput("gain", {QUERN_FLOAT32, {}});
  instance.SetInput("rows", {QUERN_FLOAT32, {2, 5000}});
  instance.Prepare();
  instance.SetInput("start", {start, {2}});
  instance.SetInput("gain", {gain, {}});
  instance.SetInput("rows", {rows, {2, 5000}});
  EXPECT_EQ(AllocationsDuring([&] { instance.RunRealtime(); }), 0);
  EXPECT_EQ(FloatsOf(instance.Output("total")), (Floats{5000, 5000}));
}

TEST(LongScans, MayCountTheirStepsWithoutAFallback) {
  const auto integer = [](const char* name, int64_t value) {
    return Initializer(onnx::write::Tensor(name, QUERN_INT64, {}) + Int(7, value));
  };
  const std::string body = Input("step") + Input("row") + Output("next") + Output("scaled") +
                           Node("Add", {"step", "one"}, {"next"}) +
                           Node("Cast", {"next"}, {"factor"}, IntAttribute("to", QUERN_FLOAT32)) +
                           Node("Mul", {"row", "factor"}, {"scaled"});
  const Graph graph =
      Load(File(Input("x") + Output("y") + integer("zero", 0) + integer("one", 1) +
                Node("Scan", {"zero", "x"}, {"count", "y"},
                     GraphAttribute("body", body) + IntAttribute("num_scan_inputs", 1))));
  for (const char* fallback : {"true", "false"}) {
    Instance instance(Program(Engine(Options{{"fallback", fallback}}), graph));
    EXPECT_EQ(Apply(instance, Floats(600, 2), {600}).back(), 1200);
  }
}

}  // namespace
}  // namespace quern::test
