#include "runtime/onnx/importer.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/onnx/narrow_integers.h"
#include "runtime/onnx/opsets.h"
#include "runtime/onnx/scope.h"
#include "runtime/onnx/sequence_operators.h"
#include "runtime/onnx/sequences.h"
#include "runtime/onnx/sort.h"

namespace quern::onnx {
namespace {

constexpr int kMaxNesting = 64;           // Of subgraphs and calls together.
constexpr int64_t kMaxNodes = 1'000'000;  // Once functions are inlined.

// The domains that QONNX's and FINN's operators have had. Here their domain is "qonnx".
constexpr std::string_view kQuantiserDomains[] = {
    "qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas", "finn"};

std::string OperatorName(const NodeProto& node) {
  if (node.domain.empty()) return std::string(node.op);
  const bool is_quantiser = std::ranges::count(kQuantiserDomains, node.domain) != 0;
  return absl::StrCat(is_quantiser ? "qonnx" : node.domain, "::", node.op);
}

// Whether the number of a node's outputs means more than which of them are wanted.
bool CountsOutputs(std::string_view op) {
  return op == "Split" || op == "If" || op == "Loop" || op == "Scan" || op == "SequenceMap";
}

void DropTrailingBlanks(std::vector<ValueId>& values) {
  while (!values.empty() && values.back() == kNoValue) values.pop_back();
}

// Where a list of nodes stands: in the model, or in one call of a function.
struct Context {
  int64_t opset = 0;
  int nesting = 0;
  const FunctionProto* function = nullptr;
  const Context* caller = nullptr;
  std::map<std::string_view, const AttributeProto*> arguments = {};

  // The attribute, or the argument that it refers to; null if that was not given.
  const AttributeProto* Resolve(const AttributeProto& attribute) const {
    if (attribute.reference.empty()) return &attribute;
    const auto found = arguments.find(attribute.reference);
    return found != arguments.end() ? found->second : nullptr;
  }
};

// The default says more about the type than the declaration does, which nothing else checks.
Port OptionalPort(Port declared, const TensorType& given) {
  declared.type = given.element;
  const auto fits = [](int64_t extent, int64_t actual) { return extent < 0 || extent == actual; };
  if (declared.shape && std::ranges::equal(*declared.shape, given.shape, fits)) return declared;
  return {declared.name, declared.type, std::nullopt, {}};
}

class Importer {
 public:
  Importer(const ModelProto& model, const LoadOptions& options, TensorReader& tensors)
      : model_(model), options_(options), tensors_(tensors) {
    for (const Bytes bytes : model.functions) {
      const FunctionProto function(bytes);
      functions_.try_emplace({function.domain, function.name, function.overload}, function);
    }
  }

  StatusOr<Model> Run();

 private:
  Status AddGraph(const GraphProto& proto, const Context& context, Scope& scope);
  Status AddInitializers(const GraphProto& proto, const Context& context, Scope& scope);
  Status AddNodes(std::span<const NodeProto> nodes, const Context& context, Scope& scope);
  Status AddNode(const NodeProto& proto, Node node, const Context& context, Scope& scope);
  Status AddAttribute(std::string_view name, const AttributeProto& attribute, Node& node);
  Status AddSubgraphs(const NodeProto& proto, const Context& context, Scope& scope, Node& node);
  Status AddConstant(const Node& node, Graph& graph);
  Status Inline(const FunctionProto& function, const NodeProto& proto, const Node& call,
                const Context& caller, Graph& graph);
  Port PortOf(std::string_view role, const ValueInfoProto& info);
  std::string UniqueName(const NodeProto& node, const Scope& scope);

  // Holds a refusal back, since the list of missing operators says more. Other errors pass.
  Status Defer(const Status& status) {
    if (!absl::IsUnimplemented(status)) return status;
    refusal_.Update(status);
    return OkStatus();
  }

  const ModelProto& model_;
  const LoadOptions& options_;
  TensorReader& tensors_;
  std::map<std::array<std::string_view, 3>, FunctionProto> functions_;
  std::unordered_map<std::string, int> name_counts_;
  int64_t node_count_ = 0;
  std::vector<OptionalInput> optional_inputs_;
  std::set<std::string> missing_operators_;
  Status refusal_;
};

StatusOr<Model> Importer::Run() {
  const GraphProto proto(model_.graph);
  if (proto.outputs.empty()) return Error(QUERN_BAD_FILE, "its graph has no outputs");
  Model model;
  Scope scope(model.graph, "", nullptr);
  QUERN_TRY(AddGraph(proto, {.opset = model_.opset}, scope));
  model.optional_inputs = std::move(optional_inputs_);
  for (const ValueInfoProto& input : proto.inputs) {
    if (model.inputs.size() == model.graph.inputs.size()) break;
    if (input.port.name == model.graph.values[model.graph.inputs[model.inputs.size()]].name) {
      model.inputs.push_back(PortOf("input", input));
    }
  }
  for (const ValueInfoProto& output : proto.outputs) {
    model.outputs.push_back(PortOf("output", output));
  }
  if (!missing_operators_.empty()) {
    return Error(QUERN_UNSUPPORTED, "it uses operators that are not supported: ",
                 absl::StrJoin(missing_operators_, ", "));
  }
  QUERN_TRY(refusal_);

  model.metadata = {{"onnx.producer_name", std::string(model_.producer_name)},
                    {"onnx.graph_name", std::string(proto.name)},
                    {"onnx.graph_doc_string", std::string(proto.doc_string)},
                    {"onnx.domain", std::string(model_.domain)},
                    {"onnx.doc_string", std::string(model_.doc_string)},
                    {"onnx.model_version", absl::StrCat(model_.model_version)},
                    {"onnx.opset", absl::StrCat(model_.opset)}};
  model.metadata.insert(model.metadata.end(), model_.metadata.begin(), model_.metadata.end());
  return model;
}

Port Importer::PortOf(std::string_view role, const ValueInfoProto& info) {
  const Port& port = info.port;
  Status status;
  if (!info.other_kind.empty()) {
    status = Error(QUERN_UNSUPPORTED, "it is ", info.other_kind, "; only tensors are supported");
  } else if (port.shape && port.shape->size() > QUERN_MAX_RANK) {
    status = Error(QUERN_OUT_OF_MEMORY, "it has ", port.shape->size(), " axes, and the limit is ",
                   QUERN_MAX_RANK);
  } else if (port.type != Type::kUnknown) {
    status = CheckElementType(static_cast<int64_t>(port.type));
  }
  refusal_.Update(InContext(status, absl::StrCat(role, " \"", port.name, "\"")));
  return port;
}

Status Importer::AddGraph(const GraphProto& proto, const Context& context, Scope& scope) {
  Graph& graph = scope.graph();
  QUERN_TRY(AddInitializers(proto, context, scope));
  const ValueId initializer_count = std::ssize(graph.values);
  for (const ValueInfoProto& input : proto.inputs) {
    const std::string& name = input.port.name;
    const ValueId initializer = scope.Has(name) ? *scope.Find(name) : kNoValue;
    if (initializer == kNoValue || initializer >= initializer_count) {
      QUERN_ASSIGN(graph.inputs.emplace_back(), scope.Define(name));
    } else if (context.nesting == 0 && model_.ir_version >= 4) {  // Until then, all were listed.
      if (!scope.MarkReplaceable(initializer)) continue;          // It is listed twice.
      optional_inputs_.push_back({OptionalPort(input.port, graph.type(initializer)), initializer});
    }
  }
  QUERN_TRY(AddNodes(proto.nodes, context, scope));
  for (const ValueInfoProto& output : proto.outputs) {
    const ValueId value = scope.Find(output.port.name).value_or(kNoValue);
    if (value == kNoValue) {
      return Error(QUERN_BAD_FILE, "nothing computes the output \"", output.port.name, "\"");
    }
    graph.outputs.push_back(value);
  }
  QUERN_TRY(SortNodes(graph));
  QUERN_TRY(Defer(ResolveNarrowIntegers(tensors_, graph)));
  ResolveSequences(graph, context.nesting > 0);
  return OkStatus();
}

Status Importer::AddInitializers(const GraphProto& proto, const Context& context, Scope& scope) {
  auto unused = context.nesting == 0 ? options_.initializers : decltype(options_.initializers)();
  std::unordered_map<std::string_view, Bytes> seen;
  for (const bool sparse : {false, true}) {
    for (const Bytes bytes : sparse ? proto.sparse_initializers : proto.initializers) {
      const std::string_view name = TensorName(sparse ? SparseTensorProto(bytes).values : bytes);
      const auto [earlier, is_new] = seen.emplace(name, bytes);
      if (!is_new && earlier->second == bytes) continue;  // Some converters repeat themselves.
      QUERN_ASSIGN(const ValueId id, scope.Define(name));
      const auto entry = unused.extract(name);
      const BorrowedTensor* given = entry ? &entry.mapped() : nullptr;
      const StatusOr<Value> tensor =
          sparse ? tensors_.ReadSparse(bytes, given) : tensors_.Read(bytes, given);
      QUERN_TRY(Defer(tensor.status()));
      if (tensor.ok()) scope.graph().values[id] = *tensor;
    }
  }
  if (unused.empty()) return OkStatus();
  return Error(QUERN_NOT_FOUND, "a value is given for \"", unused.begin()->first,
               "\", but its main graph has no such initializer");
}

std::string Importer::UniqueName(const NodeProto& node, const Scope& scope) {
  std::string base = absl::StrCat(scope.prefix(), node.name);
  if (node.name.empty()) {
    absl::StrAppend(&base, node.op, "_", node.outputs.empty() ? "" : node.outputs[0]);
  }
  std::string name = base;
  while (!name_counts_.emplace(name, 1).second)
    name = absl::StrCat(base, "_", ++name_counts_[base]);
  return name;
}

Status Importer::AddNodes(std::span<const NodeProto> nodes, const Context& context, Scope& scope) {
  node_count_ += std::ssize(nodes);
  if (node_count_ > kMaxNodes) {
    return Error(QUERN_OUT_OF_MEMORY, "the model has more than ", kMaxNodes, " nodes, the limit");
  }
  if (context.nesting > kMaxNesting) {
    return Error(QUERN_OUT_OF_MEMORY, "subgraphs and functions are nested more than ", kMaxNesting,
                 " deep, the limit");
  }
  // All are defined before any is read, as the nodes may be in any order.
  for (const NodeProto& proto : nodes) {
    for (const std::string_view output : proto.outputs) {
      if (!output.empty()) QUERN_TRY(scope.Define(output).status());
    }
  }
  for (const NodeProto& proto : nodes) {
    Node node;
    node.name = UniqueName(proto, scope);
    Status status = AddNode(proto, node, context, scope);
    if (status.ok()) continue;
    if (absl::IsResourceExhausted(status) && context.nesting > 0) return status;
    QUERN_TRY(Defer(InContext(status, absl::StrCat("node \"", node.name, "\" (", proto.op, ")"))));
  }
  return OkStatus();
}

Status Importer::AddNode(const NodeProto& proto, Node node, const Context& context, Scope& scope) {
  Graph& graph = scope.graph();
  for (const std::string_view input : proto.inputs) {
    QUERN_ASSIGN(node.inputs.emplace_back(), scope.Find(input));
  }
  for (const std::string_view output : proto.outputs) node.outputs.push_back(*scope.Find(output));
  const auto function = functions_.find({proto.domain, proto.op, proto.overload});
  if (function != functions_.end()) return Inline(function->second, proto, node, context, graph);

  node.op = OperatorName(proto);
  const bool standard =
      proto.domain.empty() || proto.domain == "com.microsoft" || node.op.starts_with("qonnx::");
  const bool respelled = node.op == "Constant" || node.op == "Upsample" || node.op == "Scatter" ||
                         node.op == "SequenceMap" || IsSequenceOperator(node.op);
  if (!respelled && options_.is_supported && !options_.is_supported(node.op)) {
    missing_operators_.insert(node.op);
  }
  if (standard && !CountsOutputs(node.op)) {
    DropTrailingBlanks(node.inputs);
    DropTrailingBlanks(node.outputs);
  }
  if (node.op == "Loop" && node.inputs.size() < 2) node.inputs.resize(2, kNoValue);
  QUERN_TRY(AddSubgraphs(proto, context, scope, node));
  for (const AttributeProto& attribute : proto.attributes) {
    const AttributeProto* resolved = context.Resolve(attribute);
    if (resolved != nullptr) QUERN_TRY(AddAttribute(attribute.name, *resolved, node));
  }
  if (missing_operators_.contains(node.op) && !respelled) return OkStatus();
  if (standard) QUERN_TRY(CheckAttributeKinds(node));
  if (proto.domain.empty()) QUERN_TRY(Upgrade(context.opset, node, graph));
  // Their lowerings refuse what ONNX has given two meanings, unless the exporter's is known.
  if ((node.op == "Resize" || node.op == "MaxUnpool") && model_.producer_name != "pytorch") {
    node.attributes.Set("quern.unknown_origin", int64_t{1});
  }
  if (node.op == "Constant") return AddConstant(node, graph);
  if (node.op == "SequenceMap") return AddSequenceMap(node, graph);
  graph.nodes.push_back(std::move(node));
  return OkStatus();
}

Status Importer::AddAttribute(std::string_view name, const AttributeProto& attribute, Node& node) {
  AttributeValue value;
  switch (attribute.kind) {
    case AttributeKind::kFloat:
      value = attribute.real;
      break;
    case AttributeKind::kInt:
      value = attribute.integer;
      break;
    case AttributeKind::kText:
      value = std::string(attribute.payload);
      break;
    case AttributeKind::kFloats:
      value = attribute.reals;
      break;
    case AttributeKind::kInts:
      value = attribute.integers;
      break;
    case AttributeKind::kTexts:
      value = std::vector<std::string>(attribute.texts.begin(), attribute.texts.end());
      break;
    case AttributeKind::kTensor: {
      QUERN_ASSIGN(value, tensors_.Read(attribute.payload));
      break;
    }
    case AttributeKind::kSparseTensor: {
      QUERN_ASSIGN(value, tensors_.ReadSparse(attribute.payload));
      break;
    }
    case AttributeKind::kGraph:
      return OkStatus();
    default:
      return Error(QUERN_UNSUPPORTED, "its attribute \"", name, "\" is of the unsupported kind ",
                   static_cast<int64_t>(attribute.kind));
  }
  node.attributes.Set(name, std::move(value));
  return OkStatus();
}

Status Importer::AddSubgraphs(const NodeProto& proto, const Context& context, Scope& scope,
                              Node& node) {
  struct Subgraph {
    std::string_view attribute;
    Graph graph;
    std::map<ValueId, ValueId> captures;
  };
  std::vector<Subgraph> subgraphs;
  std::set<ValueId> captured;
  for (const AttributeProto& attribute : proto.attributes) {
    const AttributeProto* resolved = context.Resolve(attribute);
    if (resolved == nullptr || resolved->kind != AttributeKind::kGraph) continue;
    Context nested = context;
    ++nested.nesting;
    Subgraph& subgraph = subgraphs.emplace_back();
    const GraphProto body(resolved->payload);
    Scope inner(subgraph.graph, "", &scope);
    QUERN_TRY(AddGraph(body, nested, inner));
    subgraph.attribute = attribute.name;
    subgraph.captures = inner.captures();
    for (const auto& [outer, unused] : subgraph.captures) captured.insert(outer);
  }
  if (subgraphs.empty()) return OkStatus();

  for (auto& [attribute, graph, captures] : subgraphs) {
    for (const ValueId outer : captured) {
      const auto [capture, is_unused] = captures.try_emplace(outer);
      if (is_unused) capture->second = graph.AddValue({scope.graph().values[outer].name, {}, {}});
      graph.inputs.push_back(capture->second);
    }
    node.attributes.Set(attribute, std::make_shared<const Graph>(std::move(graph)));
  }
  node.inputs.insert(node.inputs.end(), captured.begin(), captured.end());
  node.attributes.Set(kCaptures, std::ssize(captured));
  return OkStatus();
}

Status Importer::AddConstant(const Node& node, Graph& graph) {
  if (node.outputs.empty()) return OkStatus();
  const Attributes& attributes = node.attributes;
  Value value;
  if (attributes.Has("value") || attributes.Has("sparse_value")) {
    value = *attributes.Get<Value>(attributes.Has("value") ? "value" : "sparse_value");
  } else if (attributes.Has("value_int")) {
    value = ScalarValue(attributes.Int("value_int"));
  } else if (attributes.Has("value_float")) {
    value = ScalarValue(attributes.Float("value_float"));
  } else if (attributes.Has("value_ints")) {
    value = ListValue(attributes.Ints("value_ints"));
  } else if (attributes.Has("value_floats")) {
    value = ListValue(attributes.Floats("value_floats"));
  } else if (attributes.Has("value_string") || attributes.Has("value_strings")) {
    return Error(QUERN_UNSUPPORTED, "the type string is not supported");
  } else {
    return Error(QUERN_BAD_FILE, "it has no value");
  }
  if (node.outputs.size() > 1) return Error(QUERN_BAD_FILE, "it has more than one output");
  Value& output = graph.values[node.outputs[0]];
  output.type = value.type;
  output.constant = value.constant;
  return OkStatus();
}

Status Importer::Inline(const FunctionProto& function, const NodeProto& proto, const Node& call,
                        const Context& caller, Graph& graph) {
  for (const Context* context = &caller; context != nullptr; context = context->caller) {
    if (context->function == &function) {
      return Error(QUERN_BAD_FILE, "the function \"", function.name, "\" calls itself");
    }
  }
  if (call.inputs.size() > function.inputs.size() ||
      call.outputs.size() > function.outputs.size()) {
    return Error(QUERN_BAD_FILE, "it has ", call.inputs.size(), " inputs and ", call.outputs.size(),
                 " outputs, but the function has ", function.inputs.size(), " and ",
                 function.outputs.size());
  }
  Context context = {function.opset != 0 ? function.opset : model_.opset, caller.nesting + 1,
                     &function, &caller};
  for (const AttributeProto& fallback : function.defaults) {
    context.arguments[fallback.name] = &fallback;
  }
  for (const AttributeProto& argument : proto.attributes) {
    if (const auto* given = caller.Resolve(argument)) context.arguments[argument.name] = given;
  }

  Scope scope(graph, call.name + "/", nullptr);
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    QUERN_TRY(scope.Bind(function.inputs[i], call.input(i)));
  }
  QUERN_TRY(AddNodes(function.nodes, context, scope));
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.outputs[i] == kNoValue) continue;
    QUERN_ASSIGN(const ValueId result, scope.Find(function.outputs[i]));
    graph.nodes.push_back(
        {"Identity", absl::StrCat(call.name, "/return_", i), {result}, {call.outputs[i]}, {}});
  }
  return OkStatus();
}

}  // namespace

StatusOr<Model> Import(const ModelProto& model, const LoadOptions& options, TensorReader& tensors) {
  return Importer(model, options, tensors).Run();
}

}  // namespace quern::onnx
