#include "runtime/onnx/load.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "runtime/onnx/test_writer.h"

namespace quern::onnx::write {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Model Load(const std::string& bytes) { return LoadOnnxBytes(bytes, {}).value(); }

std::string Refusal(const StatusOr<Model>& model) { return std::string(model.status().message()); }
std::string Refusal(const std::string& bytes) { return Refusal(LoadOnnxBytes(bytes, {})); }

// Such as "y=Add(x,_,w)".
Names Listing(const Graph& graph) {
  const auto name = [&](std::string* out, ValueId value) {
    *out += value == kNoValue ? "_" : graph.values[value].name;
  };
  Names lines;
  for (const quern::Node& node : graph.nodes) {
    lines.push_back(absl::StrCat(absl::StrJoin(node.outputs, ",", name), "=", node.op, "(",
                                 absl::StrJoin(node.inputs, ",", name), ")"));
  }
  return lines;
}

template <typename T>
std::vector<T> Elements(const Graph& graph, ValueId value) {
  return graph.constant(value)->ReadAs<T>().value();
}

template <typename T>
std::vector<T> OutputOf(const Model& model) {
  return Elements<T>(model.graph, model.graph.outputs[0]);
}

std::string WithTensor(const std::string& tensor) {
  return File(Initializer(tensor) + Output("w"));
}

std::string OneNode(const std::string& op, const std::string& more, int64_t opset) {
  return File(Input("x") + Node(op, {"x"}, {"y"}, Name("n") + more) + Output("y"), opset);
}

// Too large to be read while loading.
std::vector<float> Weights() {
  std::vector<float> weights(10000);
  std::iota(weights.begin(), weights.end(), 0.0F);
  return weights;
}

// ---- Graphs

TEST(Load, ReadsPortsAndMetadata) {
  const std::string shape = Text(1, Text(2, "batch")) + Text(1, Int(1, -1)) + Text(1, Int(1, 0));
  const Model model = Load(File(Input("a b/é", Int(1, 7) + Text(2, shape)) + Input("any") +
                                Input("scalar", Int(1, 1) + Text(2, "")) + Output("any")) +
                           Text(14, Text(1, "labels") + Text(2, "cat")));
  ASSERT_EQ(model.inputs.size(), 3);
  EXPECT_EQ(model.inputs[0].name, "a b/é");
  EXPECT_EQ(model.inputs[0].type, Type::kInt64);
  EXPECT_EQ(model.inputs[0].shape, (Shape{-1, -1, 0}));
  EXPECT_THAT(model.inputs[0].dim_names, ElementsAre("batch", "", ""));
  EXPECT_FALSE(model.inputs[1].shape);
  EXPECT_EQ(model.inputs[2].shape, Shape{});
  EXPECT_THAT(model.metadata, testing::Contains(testing::Pair("labels", "cat")));
}

TEST(Load, TakesAnInputWithAnInitializerForADefault) {
  const std::string graph = Initializer(Floats("w", {1})) + Input("w") + Input("x") + Output("w");
  EXPECT_EQ(Load(File(graph)).optional_inputs.size(), 1);
  EXPECT_EQ(Load(File(graph, 8, 3)).optional_inputs.size(), 0);
  EXPECT_THAT(Load(File(graph)).inputs, ElementsAre(testing::Field(&Port::name, "x")));
}

TEST(Load, SortsNodesAndNamesThem) {
  const Model model =
      Load(File(Input("x") + Node("Add", {"b", "a"}, {"y"}, Name("n")) +
                Node("Clip", {"a", "", "x", ""}, {"b"}, Name("n") + Domain("ai.onnx")) +
                Node("Relu", {"x"}, {"a"}) + Output("y")));
  EXPECT_THAT(Listing(model.graph), ElementsAre("a=Relu(x)", "b=Clip(a,_,x)", "y=Add(b,a)"));
  Names names;
  for (const quern::Node& node : model.graph.nodes) names.push_back(node.name);
  EXPECT_THAT(names, ElementsAre("Relu_a", "n_2", "n"));
}

TEST(Load, SortsAChainThatIsDeeperThanTheStack) {
  std::string graph = Input("0") + Output("50000");
  for (int i = 50000; i > 0; --i) graph += Node("Neg", {absl::StrCat(i - 1)}, {absl::StrCat(i)});
  EXPECT_EQ(Load(File(graph)).graph.nodes.front().name, "Neg_1");
}

TEST(Load, RefusesBrokenGraphsByName) {
  EXPECT_THAT(Refusal(File(Node("Relu", {"b"}, {"a"}) + Node("Neg", {"a"}, {"b"}, Name("back")) +
                           Output("a"))),
              HasSubstr("cycle: node \"back\""));
  EXPECT_THAT(Refusal(File(Node("Relu", {"ghost"}, {"y"}, Name("n")) + Output("y"))),
              HasSubstr("node \"n\" (Relu): \"ghost\" is no input"));
  EXPECT_THAT(Refusal(File(Input("x") + Node("Relu", {"x"}, {"x"}) + Output("x"))),
              HasSubstr("\"x\" is defined twice"));
  EXPECT_THAT(Refusal(File(Input("x") + Output("y"))), HasSubstr("computes the output \"y\""));
  EXPECT_THAT(Refusal(File(Input("x", Int(1, 8)) + Output("x"))),
              HasSubstr("input \"x\": the type string is not supported"));
}

TEST(Load, ListsAllMissingOperatorsAtOnce) {
  const std::string branch = Node("Inner", {}, {"t"}) + Output("t");
  const std::string file =
      File(Input("x", Int(1, 8)) + Node("Odd", {"x"}, {"a"}, Domain("acme")) +
           Node("If", {"a"}, {"b"}, GraphAttribute("then_branch", branch)) +
           Node("Odd", {"b"}, {"c"}, Domain("acme")) +
           Node("BipolarQuant", {"c"}, {"y"}, Domain("onnx.brevitas")) + Output("y"));
  const auto model = LoadOnnxBytes(file, {.is_supported = [](auto op) { return op == "If"; }});
  EXPECT_TRUE(absl::IsUnimplemented(model.status()));
  EXPECT_THAT(Refusal(model), testing::EndsWith(": Inner, acme::Odd, qonnx::BipolarQuant"));
}

TEST(Load, MakesCapturesExplicit) {
  const std::string inner = Node("Add", {"late", "w"}, {"t"}) + Output("t");
  const std::string first =
      Node("If", {"x"}, {"t"}, GraphAttribute("then_branch", inner)) + Output("t");
  const Model model = Load(
      File(Input("x") + Input("z") + Initializer(Floats("w", {2})) +
           Node("If", {"x"}, {"y"},
                GraphAttribute("then_branch", first) + GraphAttribute("else_branch", Output("z"))) +
           Node("Relu", {"x"}, {"late"}) + Output("y")));
  EXPECT_THAT(Listing(model.graph), ElementsAre("late=Relu(x)", "y=If(x,x,z,late)"));
  const Attributes& attributes = model.graph.nodes[1].attributes;
  EXPECT_EQ(attributes.Int(kCaptures), 3);
  const Graph& otherwise = **attributes.Get<std::shared_ptr<const Graph>>("else_branch");
  ASSERT_EQ(otherwise.inputs.size(), 3);
  EXPECT_EQ(otherwise.outputs[0], otherwise.inputs[1]);
  const Graph& then = **attributes.Get<std::shared_ptr<const Graph>>("then_branch");
  EXPECT_THAT(Listing(then), ElementsAre("t=If(x,late)"));
}

TEST(Load, RefusesEndlessNesting) {
  std::string graph = Output("x");
  for (int depth = 0; depth < 200; ++depth) {
    graph = Node("If", {"x"}, {"y"}, GraphAttribute("then_branch", graph)) + Output("y");
  }
  EXPECT_THAT(Refusal(File(Input("x") + graph)), HasSubstr("nested more than 64 deep"));
}

// ---- Functions

TEST(Load, InlinesFunctionsWithTheirAttributesAndOpsets) {
  const std::string leaky =
      Function("Leaky", {"in", "unused"}, {"out", "in"},
               FunctionNode("LeakyRelu", {"in"}, {"t"}, Attribute("alpha", Text(21, "slope"))) +
                   FunctionNode("Squeeze", {"t"}, {"out"}, IntsAttribute("axes", {0})) +
                   Text(11, Text(1, "slope") + Float(2, 0.25)) + Text(9, Int(2, 11)));
  const std::string call = Domain("local");
  const Model model =
      Load(File(Input("x") + Node("Leaky", {"x"}, {"a"}, call + Name("f")) +
                Node("Leaky", {"a"}, {"", "y"}, call + Name("g") + FloatAttribute("slope", 0.5)) +
                Output("y")) +
           leaky + Function("Leaky", {}, {}, Text(13, "other overload")));
  EXPECT_THAT(Listing(model.graph),
              ElementsAre("f/t=LeakyRelu(x)", "f/out=Squeeze(f/t,f/Squeeze_out/axes)",
                          "a=Identity(f/out)", "g/t=LeakyRelu(a)", testing::_, "y=Identity(a)"));
  EXPECT_EQ(model.graph.nodes[0].attributes.Float("alpha"), 0.25);
  EXPECT_EQ(model.graph.nodes[3].attributes.Float("alpha"), 0.5);
}

TEST(Load, RefusesRecursion) {
  const auto calls = [](const std::string& caller, const std::string& callee) {
    return Function(caller, {"a"}, {"b"}, FunctionNode(callee, {"a"}, {"b"}, Domain("local")));
  };
  EXPECT_THAT(Refusal(OneNode("F", Domain("local"), 17) + calls("F", "G") + calls("G", "F")),
              HasSubstr("\"F\" calls itself"));
}

// ---- Opsets

TEST(Load, TurnsOldAttributesIntoInputs) {
  const Graph slice =
      Load(OneNode("Slice", IntsAttribute("starts", {1}) + IntsAttribute("ends", {-1}), 9)).graph;
  EXPECT_THAT(Listing(slice), ElementsAre("y=Slice(x,n/starts,n/ends)"));
  EXPECT_THAT(Elements<int64_t>(slice, slice.nodes[0].inputs[2]), ElementsAre(-1));
  EXPECT_THAT(Listing(Load(OneNode("Clip", FloatAttribute("max", 6), 10)).graph),
              ElementsAre("n/max_cast=CastLike(n/max,x)", "y=Clip(x,_,n/max_cast)"));
  EXPECT_THAT(Listing(Load(OneNode("ReduceMax", IntsAttribute("axes", {}), 13)).graph),
              ElementsAre("y=ReduceMax(x)"));
  EXPECT_THAT(Listing(Load(OneNode("Upsample", Attribute("scales", Float(7, 2)), 7)).graph),
              ElementsAre("y=Resize(x,_,n/scales)"));
}

TEST(Load, KeepsOldDefaults) {
  const auto attributes = [](const char* op, int opset) {
    return Load(OneNode(op, "", opset)).graph.nodes[0].attributes;
  };
  EXPECT_EQ(attributes("Softmax", 12).Int("axis"), 1);
  EXPECT_FALSE(attributes("Softmax", 13).Has("axis"));
  EXPECT_EQ(attributes("Resize", 10).Text("coordinate_transformation_mode"), "asymmetric");
  EXPECT_FALSE(attributes("Resize", 11).Has("coordinate_transformation_mode"));
  EXPECT_EQ(attributes("RoiAlign", 15).Text("coordinate_transformation_mode"), "output_half_pixel");
}

TEST(Load, RefusesWhatWouldBeMisread) {
  EXPECT_THAT(Refusal(OneNode("Squeeze", IntsAttribute("axes", {0}), 13)),
              HasSubstr("\"axes\", which is an input from opset 13"));
  EXPECT_THAT(Refusal(OneNode("Softmax", FloatAttribute("axis", 1), 13)),
              HasSubstr("\"axis\" is a float, but must be an integer"));
  EXPECT_THAT(Refusal(OneNode("Add", "", 6)), HasSubstr("opset is 6"));
  EXPECT_THAT(Refusal(OneNode("Relu", "", 99)), HasSubstr("opset is 99"));
  EXPECT_EQ(
      Load(OneNode("Elu", IntAttribute("alpha", 2), 13)).graph.nodes[0].attributes.Float("alpha"),
      2);
}

// ---- Tensors

TEST(Load, ReadsNumbersHoweverTheyAreStored) {
  const std::string runs = Float(4, 1) + Text(4, Raw<float>({2, 3})) + Float(4, 4);
  EXPECT_THAT(OutputOf<float>(Load(WithTensor(Tensor("w", 1, {2, 2}) + runs))),
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(OutputOf<int8_t>(
                  Load(WithTensor(Tensor("w", 3, {3}) + PackedInts(5, {-1, 2}) + Int(5, -128)))),
              ElementsAre(-1, 2, -128));
  EXPECT_THAT(OutputOf<uint16_t>(Load(WithTensor(Tensor("w", 10, {}) + Int(5, 0xbc00)))),
              ElementsAre(0xbc00));
  EXPECT_THAT(
      OutputOf<uint8_t>(Load(WithTensor(Tensor("w", 9, {2}) + Text(9, Raw<uint8_t>({255, 0}))))),
      ElementsAre(1, 0));
  EXPECT_THAT(OutputOf<float>(Load(WithTensor(Tensor("w", 1, {3, 0})))), ElementsAre());
  EXPECT_THAT(OutputOf<int64_t>(Load(File(
                  Node("Constant", {}, {"w"}, IntsAttribute("value_ints", {5})) + Output("w")))),
              ElementsAre(5));
}

TEST(Load, ReadsSparseTensors) {
  const auto file = [](const Shape& shape, const Shape& indices) {
    const std::string sparse = Text(1, Floats("w", {7, 8})) +
                               Text(2, Tensor("", 7, shape) + Ints(7, indices)) + Ints(3, {2, 2});
    return File(Text(15, sparse) + Output("w"));
  };
  EXPECT_THAT(OutputOf<float>(Load(file({2}, {1, 2}))), ElementsAre(0, 7, 8, 0));
  EXPECT_THAT(OutputOf<float>(Load(file({2, 2}, {0, 0, 1, 1}))), ElementsAre(7, 0, 0, 8));
  EXPECT_THAT(Refusal(file({2}, {1, 4})), HasSubstr("index 4, which is out of range"));
}

TEST(Load, ReadsSparseIndicesOfEachSignedType) {
  for (const int type : {QUERN_INT8, QUERN_INT16, QUERN_INT32}) {
    const std::string sparse = Text(1, Floats("w", {7, 8})) +
                               Text(2, Tensor("", type, {2}) + Ints(5, {1, 3})) + Ints(3, {2, 2});
    EXPECT_THAT(OutputOf<float>(Load(File(Text(15, sparse) + Output("w")))),
                ElementsAre(0, 7, 0, 8));
  }
}

TEST(Load, WidensInt4OnlyToDequantiseIt) {
  const auto file = [](const std::string& op) {
    return File(Initializer(Tensor("w", 22, {3}) + Text(9, "\x87\x0f")) + Input("s") +
                Node(op, {"w", "s"}, {"y"}) + Output("y"));
  };
  const Graph graph = Load(file("DequantizeLinear")).graph;
  EXPECT_THAT(Elements<int8_t>(graph, graph.nodes[0].inputs[0]), ElementsAre(7, -8, -1));
  EXPECT_THAT(Refusal(file("QuantizeLinear")), HasSubstr("int4"));
}

TEST(Load, RefusesTensorsThatDoNotFitTheirShapes) {
  EXPECT_THAT(Refusal(WithTensor(Tensor("w", 1, {3}) + Text(9, "12345678"))),
              HasSubstr("tensor \"w\": its data is shorter than its shape"));
  EXPECT_THAT(Refusal(WithTensor(Tensor("w", 1, {int64_t{1} << 62, 4}))), HasSubstr("impossible"));
  EXPECT_THAT(Refusal(WithTensor(Tensor("w", 1, {-1, 0}))), HasSubstr("impossible"));
  EXPECT_THAT(Refusal(WithTensor(Tensor("w", 1, Shape(17, 1)))), HasSubstr("limit is 16"));
}

TEST(Load, CopiesBytesUnlessTheyAreBorrowed) {
  std::string bytes = WithTensor(Floats("w", Weights()));
  const Model copied = Load(bytes);
  const Model borrowed = LoadOnnxBytes(bytes, {.borrow = true}).value();
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_EQ(OutputOf<float>(copied), Weights());
  EXPECT_NE(OutputOf<float>(borrowed), Weights());
}

// ---- Files

TEST(Load, BorrowsTheValuesGivenForInitializers) {
  std::vector<float> weights = Weights();
  const LoadOptions options = {
      .initializers = {{"w", {{Type::kFloat32, {10000}}, weights.data()}}}};
  const std::string declared = Tensor("w", QUERN_FLOAT32, {10000});
  const std::string sparse =
      Text(1, Floats("w", {1})) + Text(2, Tensor("", QUERN_INT64, {1}) + Int(7, 0)) + Int(3, 10000);
  for (const std::string& file :
       {WithTensor(Floats("w", std::vector<float>(10000))), WithTensor(declared),
        WithTensor(declared + External("location", "absent.bin")),
        File(Text(15, sparse) + Output("w"))}) {
    const Model model = LoadOnnxBytes(file, options).value();
    ++weights[0];
    EXPECT_EQ(OutputOf<float>(model), weights);
  }
  EXPECT_THAT(Refusal(LoadOnnxBytes(WithTensor(Floats("w", {1})), options)),
              AllOf(HasSubstr("tensor \"w\""), HasSubstr("the value given")));
  EXPECT_THAT(Refusal(LoadOnnxBytes(OneNode("Relu", "", 17), options)),
              HasSubstr("\"w\", but its main graph has no such initializer"));
}

TEST(Load, GivesNoValueToASubgraphsInitializerOfTheSameName) {
  const float given = 5;
  const std::string branch = Initializer(Floats("w", {2})) + Output("w");
  const std::string branches =
      GraphAttribute("then_branch", branch) + GraphAttribute("else_branch", branch);
  const Model model = LoadOnnxBytes(File(Initializer(Floats("w", {1})) + Input("c") +
                                         Node("If", {"c"}, {"y"}, branches) + Output("w")),
                                    {.initializers = {{"w", {{Type::kFloat32, {1}}, &given}}}})
                          .value();
  EXPECT_THAT(OutputOf<float>(model), ElementsAre(5));
  const Graph& inner =
      **model.graph.nodes[0].attributes.Get<std::shared_ptr<const Graph>>("then_branch");
  EXPECT_THAT(Elements<float>(inner, inner.outputs[0]), ElementsAre(2));
}

TEST(Load, SaysWhatAFileIs) {
  EXPECT_THAT(Refusal(""), HasSubstr("empty"));
  EXPECT_THAT(Refusal("version 1\noid sha256:12\nsize 3\n"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(Refusal("\n\n<!DOCTYPE html><html>"), HasSubstr("web page"));
  EXPECT_THAT(Refusal("PK\3\4archive/data.pkl"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(Refusal("\x80\2\x8a\nl"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(Refusal("Dear reader,"), HasSubstr("not an ONNX model"));
  EXPECT_THAT(Refusal(File(Int(1, 5))), HasSubstr("damaged"));
}

TEST(Load, NoticesACutAnywhere) {
  const std::string bytes = OneNode("Relu", "", 17);
  for (size_t size = 1; size < bytes.size(); ++size) {
    EXPECT_THAT(Refusal(bytes.substr(0, size)), HasSubstr("cut short")) << size;
  }
}

namespace fs = std::filesystem;

class Folder : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "/modèles XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    for (const char* name : {"a", "a/b", "blobs"}) ASSERT_EQ(mkdir(Path(name).c_str(), 0700), 0);
  }

  std::string Path(const std::string& name) const { return folder_ + "/" + name; }
  void Write(const std::string& name, const std::string& bytes) const {
    std::ofstream(Path(name), std::ios::binary) << bytes;
  }
  // In place, and with the size and the time that it had.
  void Rewrite(const std::string& name, int64_t offset) const {
    const auto time = fs::last_write_time(Path(name));
    std::fstream(Path(name), std::ios::in | std::ios::out).seekp(offset) << "new!";
    fs::last_write_time(Path(name), time);
  }
  void Touch(const std::string& name) const {
    fs::last_write_time(Path(name), fs::last_write_time(Path(name)) + std::chrono::hours(1));
  }
  void Link(const std::string& name, const std::string& target) const {
    ASSERT_EQ(symlink(target.c_str(), Path(name).c_str()), 0);
  }
  StatusOr<Model> Open(const std::string& name) const { return LoadOnnxFile(Path(name), {}); }

  static std::string Outside(const std::string& location, const std::string& more = "") {
    return WithTensor(Tensor("w", 1, {std::ssize(Weights())}) + External("location", location) +
                      more);
  }
  StatusOr<Model> OpenWith(const std::string& location, const std::string& more = "") const {
    Write("a/model.onnx", Outside(location, more));
    return Open("a/model.onnx");
  }

  // In the folder "a", with the weights "w0", "w1" and so on each in a file of that name.
  StatusOr<Model> OpenWithFiles(int count) const {
    const std::string weights = Raw(Weights());
    std::string graph;
    for (int i = 0; i < count; ++i) {
      const std::string name = absl::StrCat("w", i);
      Write("a/" + name, weights);
      graph += Output(name) +
               Initializer(Tensor(name, 1, {std::ssize(weights) / 4}) + External("location", name));
    }
    Write("a/model.onnx", File(graph));
    return Open("a/model.onnx");
  }

  static std::string ReadFailure(const Model& model, size_t output = 0) {
    const ConstantPtr& weights = model.graph.constant(model.graph.outputs[output]);
    return std::string(weights->ReadAs<float>().status().message());
  }

 private:
  std::string folder_;
};

TEST_F(Folder, NamesAFileThatCannotBeRead) {
  EXPECT_TRUE(absl::IsNotFound(Open("none.onnx").status()));
  EXPECT_THAT(Refusal(Open("a")), HasSubstr("is a folder"));
  Write("empty.onnx", "");
  EXPECT_THAT(Refusal(Open("empty.onnx")), HasSubstr("empty.onnx\": it is empty"));
}

TEST_F(Folder, ReadsWeightsAfterTouchingRenamingAndDeleting) {
  Write("model", WithTensor(Floats("w", Weights())));
  const Model model = Open("model").value();
  Touch("model");
  EXPECT_EQ(ReadFailure(model), "");
  fs::rename(Path("model"), Path("moved"));
  Write("model", "another");
  EXPECT_EQ(ReadFailure(model), "");
  fs::remove(Path("moved"));
  EXPECT_EQ(OutputOf<float>(model), Weights());
}

TEST_F(Folder, NoticesARewriteOfTheSameSizeAndTime) {
  for (const int64_t offset : {100, 70'000, 399'990}) {
    Write("model", WithTensor(Floats("w", std::vector<float>(100'000, 1))));
    const Model read_before = Open("model").value(), never_read = Open("model").value();
    EXPECT_EQ(ReadFailure(read_before), "");
    Rewrite("model", offset);
    EXPECT_THAT(ReadFailure(read_before), HasSubstr("has changed"));
    EXPECT_THAT(ReadFailure(never_read), HasSubstr("has changed"));
    Write("model", "short");
    EXPECT_THAT(ReadFailure(never_read), HasSubstr("has changed"));
  }
}

TEST_F(Folder, SurvivesAChangeDuringTheLoad) {
  const std::string bytes = File(Input("x") + Initializer(Floats("w", Weights())) +
                                 Node("Add", {"x", "w"}, {"y"}) + Output("w") + Output("y"));
  const auto load_while = [&](const std::function<void()>& change) {
    Write("model", bytes);
    int calls = 0;
    return LoadOnnxFile(Path("model"), {.is_supported = [&](std::string_view) {
                          if (calls++ == 0) change();
                          return true;
                        }});
  };
  EXPECT_EQ(OutputOf<float>(load_while([&] { Touch("model"); }).value()), Weights());
  const StatusOr<Model> cut = load_while([&] { Write("model", ""); });
  EXPECT_THAT(cut.ok() ? ReadFailure(*cut) : Refusal(cut), testing::ContainsRegex("changed|empty"));
}

// Loading from memory reads no outline, so the two must agree on any bytes.
TEST_F(Folder, ReadsDamagedFilesAsItReadsMemory) {
  const std::string raw = Raw(Weights());
  const std::string branch = Initializer(Floats("v", Weights())) + Output("v");
  const std::string whole = File(
      Input("c") + Initializer(Floats("w", Weights())) +
      Initializer(Tensor("runs", 1, {2 * std::ssize(Weights())}) + Text(4, raw) + Text(4, raw)) +
      Node("Constant", {}, {"k"}, Attribute("value", Text(5, Floats("", Weights())))) +
      Node("If", {"c"}, {"y"},
           GraphAttribute("then_branch", branch) + GraphAttribute("else_branch", branch)) +
      Text(10, std::string(20'000, 'd')) + Output("w") + Output("runs") + Output("k") +
      Output("y"));
  const auto summary = [](const StatusOr<Model>& model) {
    if (!model.ok()) return Refusal(model).substr(Refusal(model).find(": "));
    std::string text = absl::StrJoin(Listing(model->graph), " ");
    for (const Value& value : model->graph.values) {
      if (value.constant == nullptr || value.constant->size() > 100'000) continue;
      const std::vector<char> bytes = value.constant->ReadAs<char>().value();
      absl::StrAppend(&text, " ", std::hash<std::string_view>()({bytes.data(), bytes.size()}));
    }
    return text;
  };
  ASSERT_EQ(Refusal(whole), "");

  // What is worth damaging lies between the runs of weights.
  std::vector<size_t> places;
  for (size_t at = 0; at < whole.size(); ++at) {
    if (whole.compare(at, raw.size(), raw) == 0) at += raw.size() - 1;
    if (whole[at] != 'd') places.push_back(at);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < round % 3; ++i) bytes[places[random() % places.size()]] = random();
    if (round % 10 == 9) bytes.resize(places[random() % places.size()]);
    fs::remove(Path("model"));  // Overwriting it would wait for the disk.
    Write("model", bytes);
    ASSERT_EQ(summary(Open("model")), summary(LoadOnnxBytes(bytes, {.folder = Path("")}))) << round;
  }
}

TEST_F(Folder, ReadsExternalDataPastTwoGigabytes) {
  constexpr int64_t kOffset = (int64_t{1} << 32) + 1;
  std::ofstream(Path("a/b/w.bin"), std::ios::binary).seekp(kOffset) << Raw(Weights());
  const auto model = OpenWith("./b/w.bin", External("offset", absl::StrCat(kOffset)));
  ASSERT_EQ(std::remove(Path("a/b/w.bin").c_str()), 0);
  EXPECT_EQ(OutputOf<float>(model.value()), Weights());
}

TEST_F(Folder, FollowsTheLinksOfAHuggingFaceCache) {
  Write("blobs/1", Outside("w.bin"));
  Write("blobs/2", Raw(Weights()));
  Link("a/model.onnx", "../blobs/1");
  Link("a/w.bin", "../blobs/2");
  EXPECT_EQ(OutputOf<float>(Open("a/model.onnx").value()), Weights());
}

TEST_F(Folder, KeepsExternalDataInsideTheFolder) {
  Write("w.bin", Raw(Weights()));
  Link("a/link.bin", "../w.bin");
  for (const std::string& location :
       Names{"../w.bin", "b/../../w.bin", "link.bin", Path("w.bin")}) {
    EXPECT_THAT(Refusal(OpenWith(location)), HasSubstr("outside the model's folder")) << location;
  }
  EXPECT_THAT(Refusal(Outside("w.bin")), HasSubstr("without a folder"));
  EXPECT_EQ(OutputOf<float>(LoadOnnxBytes(Outside("w.bin"), {.folder = Path("")}).value()),
            Weights());
}

TEST_F(Folder, RefusesBadExternalData) {
  Write("a/w.bin", Raw(Weights()));
  Write("a/pointer.bin", "version 1\noid sha256:12\nsize 3\n");
  EXPECT_THAT(Refusal(OpenWith("none.bin")),
              AllOf(HasSubstr("tensor \"w\""), HasSubstr("none.bin")));
  EXPECT_THAT(Refusal(OpenWith("pointer.bin")), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(Refusal(OpenWith("w.bin", External("offset", "4"))), HasSubstr("cut short"));
  EXPECT_THAT(Refusal(OpenWith("w.bin", External("offset", "-4"))), HasSubstr("no count of bytes"));
  EXPECT_THAT(Refusal(OpenWith("w.bin", External("length", "4"))), HasSubstr("shorter"));
}

TEST_F(Folder, ReadsMoreFilesThanItHasDescriptorsAfterTheirFolderIsDeleted) {
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit few = {64, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &usual); };

  const Model model = OpenWithFiles(1200).value();
  EXPECT_EQ(Elements<float>(model.graph, model.graph.outputs.back()), Weights());
  fs::remove_all(Path("a"));
  fs::create_directory(Path("a"));
  Write("a/w1000", std::string(40'000, 'x'));
  const std::vector<float> expected = Weights();
  for (const ValueId output : model.graph.outputs) {
    ASSERT_TRUE(Elements<float>(model.graph, output) == expected);
  }
}

TEST_F(Folder, NoticesChangesToFilesThatItDoesNotHoldOpen) {
  const Model model = OpenWithFiles(50).value();
  Touch("a/w46");
  Rewrite("a/w47", 20'000);
  fs::resize_file(Path("a/w48"), 0);
  fs::resize_file(Path("a/w49"), 39'990);
  for (const bool moved : {false, true}) {
    if (moved) fs::rename(Path("a"), Path("moved"));
    EXPECT_EQ(ReadFailure(model, 46), "");
    for (const int i : {47, 48, 49}) EXPECT_THAT(ReadFailure(model, i), HasSubstr("has changed"));
  }
}

}  // namespace
}  // namespace quern::onnx::write
