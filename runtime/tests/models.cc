#include "runtime/tests/models.h"

#include "runtime/onnx/test_writer.h"

namespace quern::test {
namespace {

using namespace onnx::write;  // NOLINT(google-build-using-namespace)

std::string Scalar(const std::string& name, float value) {
  return Initializer(Tensor(name, QUERN_FLOAT32, {}) + Text(9, Raw(std::vector{value})));
}

std::string IntInput(const std::string& name) { return Input(name, Int(1, QUERN_INT64)); }

std::string PairInput(const std::string& name) {
  return Input(name, Int(1, QUERN_FLOAT32) + Text(2, Text(1, Int(1, 2))));
}

// A loop's body, whose condition is "more" and the suffix.
std::string Body(const std::string& nodes, const Names& carried, const Names& outputs,
                 const std::string& suffix = "") {
  std::string graph = IntInput("trip" + suffix) + Input("more" + suffix, Int(1, QUERN_BOOL));
  for (const std::string& name : carried) graph += Input(name);
  for (const std::string& name : outputs) graph += Output(name);
  return GraphAttribute("body", graph + nodes);
}

std::string IfPositive(const std::string& output, const std::string& then,
                       const std::string& otherwise) {
  return Scalar("zero", 0) + Node("ReduceSum", {"x"}, {"total"}, IntAttribute("keepdims", 0)) +
         Node("Greater", {"total", "zero"}, {"positive"}) +
         Node("If", {"positive"}, {output},
              GraphAttribute("then_branch", then + Output("a")) +
                  GraphAttribute("else_branch", otherwise + Output("b")));
}

}  // namespace

std::string BranchModel() {
  return File(Input("x") + Output("y") +
              IfPositive("y", Node("Add", {"x", "x"}, {"a"}),
                         Node("Concat", {"x", "x"}, {"b"}, IntAttribute("axis", 0)))) +
         Text(2, "tests") + Text(14, Text(1, "licence") + Text(2, "Apache-2.0"));
}

std::string LoopModel() {
  const std::string nodes = Node("Add", {"before", "x"}, {"after"}) +
                            Node("ReduceMax", {"after"}, {"most"}, IntAttribute("keepdims", 0)) +
                            Node("Less", {"most", "limit"}, {"again"});
  return File(IntInput("trips") + Input("limit") + Input("x") + Output("sum") + Output("sums") +
              Node("Loop", {"trips", "", "x"}, {"sum", "sums"},
                   Name("adder") + Body(nodes, {"before"}, {"again", "after", "after"})));
}

std::string GrowingLoopModel() {
  const std::string nodes = Node("Concat", {"before", "x"}, {"after"}, IntAttribute("axis", 0));
  return File(IntInput("trips") + Input("x") + Output("y") +
              Node("Loop", {"trips", "", "x"}, {"y"}, Body(nodes, {"before"}, {"more", "after"})));
}

std::string MergedDecoderModel() {
  const std::string append = Node("Concat", {"past", "x"}, {"a"}, IntAttribute("axis", 1));
  return File(
      Input("appends", Int(1, QUERN_BOOL)) + Input("x") + Input("past") + Output("copy") +
      Output("y") + Output("present") + Node("Identity", {"x"}, {"copy"}) +
      Node("If", {"appends"}, {"present"},
           GraphAttribute("then_branch", append + Output("a")) +
               GraphAttribute("else_branch", Node("Identity", {"x"}, {"b"}) + Output("b"))) +
      Node("Neg", {"present"}, {"y"}));
}

std::string EndlessModel() {
  return File(Input("x") + Output("y") +
              Node("Loop", {"", "", "x"}, {"y"},
                   Body(Node("Neg", {"before"}, {"after"}), {"before"}, {"more", "after"})));
}

std::string NestedLoopModel(int depth) {
  const auto at = [](int level, const char* name) {
    return level == 0 ? name : name + std::to_string(level);
  };
  std::string nodes = Node("Add", {at(depth, "x"), "one"}, {at(depth, "y")});
  for (int level = depth; level > 0; --level) {
    nodes = Node("Loop", {"once", "", at(level - 1, "x")}, {at(level - 1, "y")},
                 Body(nodes, {at(level, "x")}, {at(level, "more"), at(level, "y")}, at(level, "")));
  }
  return File(Input("x") + Output("y") + Scalar("one", 1) +
              Initializer(Tensor("once", QUERN_INT64, {}) + Int(7, 1)) + nodes);
}

std::string ScanModel() {
  const std::string body = Input("before") + Input("row") + Output("after") + Output("after") +
                           Node("Add", {"before", "row"}, {"after"});
  return File(Input("start") + Input("rows") + Output("total") + Output("totals") +
              Node("Scan", {"start", "rows"}, {"total", "totals"},
                   GraphAttribute("body", body) + IntAttribute("num_scan_inputs", 1) +
                       IntsAttribute("scan_input_directions", {1})));
}

std::string OptionalGainModel() {
  return File(Input("x") + Input("gain", Int(1, QUERN_FLOAT32) + Text(2, Text(1, Text(2, "n")))) +
              Initializer(Tensor("gain", QUERN_FLOAT32, {1}) + Text(9, Raw(std::vector{3.0F}))) +
              Output("y") +
              IfPositive("y", Node("Mul", {"x", "gain"}, {"a"}), Node("Neg", {"x"}, {"b"})));
}

std::string RandomLoopModel(bool growing) {
  const std::string draw = Node("RandomUniform", {}, {"drawn"}, IntsAttribute("shape", {1}));
  const std::string append =
      Node("Concat", {"before", "drawn"}, {"after"}, IntAttribute("axis", 0));
  return File(IntInput("trips") + Output("y") +
              Initializer(Tensor("zero", QUERN_FLOAT32, {1}) + Text(9, Raw(std::vector{0.0F}))) +
              (growing ? Node("Loop", {"trips", "", "zero"}, {"y"},
                              Body(draw + append, {"before"}, {"more", "after"}))
                       : Node("Loop", {"trips", ""}, {"y"}, Body(draw, {}, {"more", "drawn"}))));
}

std::string FilterModel() {
  return File(PairInput("x") + PairInput("state") + Output("y") + Output("next") +
              Scalar("half", 0.5) + Node("Mul", {"state", "half"}, {"faded"}) +
              Node("Add", {"faded", "x"}, {"next"}) +
              IfPositive("y", Node("Identity", {"next"}, {"a"}), Node("Neg", {"next"}, {"b"})));
}

}  // namespace quern::test
