// Sequences whose items are known only while the program runs.

#include <algorithm>
#include <numeric>
#include <string>

#include "runtime/onnx/test_writer.h"
#include "runtime/tests/harness.h"

namespace quern::test {
namespace {

using onnx::write::File, onnx::write::GraphAttribute, onnx::write::Initializer, onnx::write::Input;
using onnx::write::Int, onnx::write::IntAttribute, onnx::write::Node, onnx::write::Output;

std::string IntInput(const std::string& name) { return Input(name, Int(1, QUERN_INT64)); }

std::string Integer(const std::string& name, int64_t value, const Ints& shape = {}) {
  return Initializer(onnx::write::Tensor(name, QUERN_INT64, shape) + Int(7, value));
}

// A loop of "trips" that takes "first" to "last", by `nodes` that take "before" to "after".
std::string Carrying(const std::string& nodes) {
  return Node(
      "Loop", {"trips", "", "first"}, {"last"},
      GraphAttribute("body", IntInput("trip") + Input("more", Int(1, QUERN_BOOL)) +
                                 Input("before") + Output("more") + Output("after") + nodes));
}

std::string Joined(const std::string& sequence, const std::string& output, bool new_axis = false) {
  return Output(output) + Node("ConcatFromSequence", {sequence}, {output},
                               IntAttribute("axis", -1) + IntAttribute("new_axis", new_axis));
}

// "x" cut into "parts" of "sizes".
std::string Parts() {
  return Input("x") + IntInput("sizes") + Node("SplitToSequence", {"x", "sizes"}, {"parts"});
}

class Sequences : public OnTarget {
 protected:
  // Parts of 1, 3, 0 and 2 elements.
  Instance WithParts(const std::string& graph) const {
    Instance instance = InstanceOf(Load(File(Parts() + graph)));
    instance.SetInput("x", {x_, {6}});
    instance.SetInput("sizes", {sizes_, {4}});
    return instance;
  }

  const Floats x_ = {1, 2, 3, 4, 5, 6};
  const Ints sizes_ = {1, 3, 0, 2};
};
INSTANTIATE_TEST_SUITE_P(, Sequences, testing::Values("cpu", "remote", "split"),
                         [](const auto& info) { return info.param; });

// As PyTorch's EmbeddingBag does.
TEST_P(Sequences, ALoopAppendsSlicesWithAPlanForEachSizeOnly) {
  const std::string bag = Node("Add", {"trip", "one"}, {"pair"}) +
                          Node("Gather", {"offsets", "pair"}, {"end"}) +
                          Node("Unsqueeze", {"trip", "zero"}, {"place"}) +
                          Node("Gather", {"offsets", "place"}, {"start"}) +
                          Node("Slice", {"x", "start", "end", "zero"}, {"bag"}) +
                          Node("ReduceSum", {"bag"}, {"sum"}, IntAttribute("keepdims", 0)) +
                          Node("SequenceInsert", {"before", "sum"}, {"after"});
  Instance instance = InstanceOf(
      Load(File(Input("x") + IntInput("offsets") + IntInput("trips") + Integer("zero", 0, {1}) +
                Integer("one", 1, {1}) + Node("SequenceEmpty", {}, {"first"}) + Carrying(bag) +
                Joined("last", "y", true))));
  const int64_t trips = 600;
  Floats x, sums;
  Ints offsets = {0};
  for (int64_t trip = 0; trip < trips; ++trip) {
    x.insert(x.end(), trip % 4, trip);
    sums.push_back(trip % 4 * trip);
    offsets.push_back(std::ssize(x));
  }
  instance.SetInput("x", {x, {std::ssize(x)}});
  instance.SetInput("offsets", {offsets, {trips + 1}});
  instance.SetInput("trips", {QUERN_INT64, {}, &trips});
  for (int run = 0; run < 2; ++run) {
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output()), sums);
    EXPECT_LT(instance.steps().size(), 30);
  }
}

TEST_P(Sequences, PositionsComeFromDataAndLeaveTheOriginalAsItWas) {
  Instance instance = WithParts(
      IntInput("from") + IntInput("to") + Node("SequenceAt", {"parts", "from"}, {"item"}) +
      Node("SequenceErase", {"parts", "from"}, {"fewer"}) +
      Node("SequenceInsert", {"fewer", "item", "to"}, {"moved"}) +
      Node("SequenceInsert", {"fewer", "x"}, {"longer"}) + Joined("moved", "y") +
      Joined("longer", "z") + Joined("parts", "same") + Output("length") +
      Node("SequenceLength", {"fewer"}, {"length"}));
  const auto move = [&](int64_t from, int64_t to) {
    instance.SetInput("from", {QUERN_INT64, {}, &from});
    instance.SetInput("to", {QUERN_INT64, {}, &to});
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output("same")), x_);
    EXPECT_EQ(*static_cast<const int64_t*>(instance.Output("length").get().data), 3);
    return FloatsOf(instance.Output("y"));
  };
  EXPECT_EQ(move(0, 3), (Floats{2, 3, 4, 5, 6, 1}));
  EXPECT_EQ(FloatsOf(instance.Output("z")), (Floats{2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(move(-1, -3), (Floats{5, 6, 1, 2, 3, 4}));
  EXPECT_EQ(move(3, 3), x_);
  EXPECT_EQ(FloatsOf(instance.Output("z")), (Floats{1, 2, 3, 4, 1, 2, 3, 4, 5, 6}));
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "index 4", move(4, 0));
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "index -4", move(0, -4));
}

TEST_P(Sequences, PassThroughAnIfInALoop) {
  const std::string keep_positive =
      Node("Gather", {"x", "trip"}, {"item"}) + Node("Neg", {"item"}, {"minus"}) +
      Node("Greater", {"item", "minus"}, {"positive"}) +
      Node("If", {"positive"}, {"after"},
           GraphAttribute("then_branch",
                          Node("SequenceInsert", {"before", "item"}, {"a"}) + Output("a")) +
               GraphAttribute("else_branch", Output("before")));
  Instance instance = InstanceOf(
      Load(File(Input("x") + Node("Size", {"x"}, {"trips"}) + Node("SequenceEmpty", {}, {"first"}) +
                Carrying(keep_positive) + Joined("last", "y", true))));
  EXPECT_EQ(Apply(instance, {-1, 2, -3, -4, 5, 6}, {6}), (Floats{2, 5, 6}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "the sequence is empty", Apply(instance, {-1}, {1}));
}

TEST_P(Sequences, AreMappedWithOtherSequencesAndWithTensors) {
  const std::string function = Input("a") + Input("b") + Input("c") + Output("sum") + Output("a") +
                               Node("Mul", {"a", "b"}, {"square"}) +
                               Node("Sum", {"square", "c", "top"}, {"sum"});
  Instance instance =
      WithParts(Node("ReduceMax", {"x"}, {"top"}) + Node("ReduceMin", {"x"}, {"least"}) +
                Node("SequenceMap", {"parts", "parts", "least"}, {"sums", "copies"},
                     GraphAttribute("body", function)) +
                Joined("sums", "y") + Joined("copies", "same"));
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("y")), (Floats{8, 11, 16, 23, 32, 43}));
  EXPECT_EQ(FloatsOf(instance.Output("same")), x_);
}

TEST_P(Sequences, MistakesAreNamed) {
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "(Relu): input 0 is a sequence",
               WithParts(Node("Relu", {"parts"}, {"y"}) + Output("y")).Run());
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "input 0 is a tensor",
               WithParts(Node("SequenceLength", {"x"}, {"y"}) + Output("y")).Run());
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "float32 3 cannot be joined to float32 1",
               WithParts(Joined("parts", "y", true)).Run());
  EXPECT_FAILS(
      QUERN_INVALID_ARGUMENT, "int64 4 cannot join a sequence of float32",
      WithParts(Node("SequenceInsert", {"parts", "sizes"}, {"mixed"}) + Joined("mixed", "y"))
          .Run());
  EXPECT_FAILS(QUERN_UNSUPPORTED, R"(output "parts" is a sequence)",
               WithParts(Output("parts")).Run());
}

TEST_P(Sequences, GrowNoFurtherThanTheMemoryLimit) {
  const Engine small(OptionsFor(GetParam(), {{"memory_limit", "65536"}}));
  Instance instance(Program(
      small,
      Load(File(
          Input("x") + Integer("trips", int64_t{1} << 40) + Node("SequenceEmpty", {}, {"first"}) +
          Carrying(Node("SequenceInsert", {"before", "x"}, {"after"})) + Joined("last", "y")))));
  EXPECT_FAILS(QUERN_OUT_OF_MEMORY, "the sequence is beyond", Apply(instance, {1}, {1}));
}

}  // namespace
}  // namespace quern::test
