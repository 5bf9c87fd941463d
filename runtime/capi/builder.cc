// Builders. After a call has failed, the later ones do nothing, and finishing reports the failure.

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "runtime/capi/attribute_text.h"
#include "runtime/capi/handles.h"

using quern::Create;
using quern::Error;
using quern::kNoValue;
using quern::ModelBuilder;
using quern::OkStatus;
using quern::StatusOr;
using quern::ValueId;

namespace {

ValueId Add(quern_builder* handle, absl::FunctionRef<StatusOr<ValueId>(ModelBuilder&)> add) {
  if (handle == nullptr || !handle->status.ok()) return kNoValue;
  try {
    const quern::os::ScopedFloatMode mode;
    const StatusOr<ValueId> value = add(handle->builder);
    handle->status = value.status();
    return value.value_or(kNoValue);
  } catch (const std::exception&) {
    handle->status = absl::ResourceExhaustedError("");  // Without a message, it allocates nothing.
    return kNoValue;
  }
}

int32_t AddNumbers(quern_builder* builder, int32_t type, int32_t rank, int64_t count,
                   const void* data) {
  const quern_tensor tensor = {sizeof(quern_tensor),    type,    rank, &count,
                               const_cast<void*>(data), nullptr, 0,    nullptr};
  return quern_builder_constant(builder, &tensor);
}

// In this version's layout, and safe to import.
StatusOr<quern_attribute> ReadAttribute(const quern_attribute* given) {
  QUERN_ASSIGN(const quern_attribute attribute, quern::ReadStruct(given, "quern_attribute"));
  QUERN_REQUIRE(attribute.name);
  const int32_t kind = attribute.kind;
  const bool is_number = kind == QUERN_ATTRIBUTE_INT || kind == QUERN_ATTRIBUTE_FLOAT;
  if (is_number || attribute.count != 0) QUERN_REQUIRE(attribute.values);
  if (is_number || kind == QUERN_ATTRIBUTE_TEXT || kind == QUERN_ATTRIBUTE_INTS ||
      kind == QUERN_ATTRIBUTE_FLOATS) {
    return attribute;
  }
  return Error(QUERN_INVALID_ARGUMENT, "attribute \"", attribute.name, "\" is of no known kind");
}

StatusOr<quern::Node> ReadNode(quern_node node) {
  QUERN_REQUIRE(node.op);
  if (node.input_count != 0) QUERN_REQUIRE(node.inputs);
  if (node.attribute_count != 0) QUERN_REQUIRE(node.attributes);
  std::vector<quern_attribute> attributes(node.attribute_count);
  std::vector<const quern_attribute*> pointers;
  for (quern_attribute& attribute : attributes) {
    QUERN_ASSIGN(attribute, ReadAttribute(node.attributes[pointers.size()]));
    pointers.push_back(&attribute);
  }
  const std::vector<ValueId> outputs(node.output_count, kNoValue);
  node.attributes = pointers.data();
  node.outputs = outputs.data();
  return quern::ImportNode(node);
}

}  // namespace

quern_error* quern_builder_create(const quern_load_args* args, quern_builder** out_builder) {
  return Create(out_builder, [&]() -> StatusOr<quern_builder*> {
    QUERN_ASSIGN(const quern_load_args copy, quern::ReadStruct(args, "quern_load_args"));
    QUERN_ASSIGN(quern::CustomOperators custom, quern::ReadOperators(copy));
    return new quern_builder{ModelBuilder(std::move(custom)), OkStatus()};
  });
}

void quern_builder_release(quern_builder* builder) { delete builder; }

int32_t quern_builder_input(quern_builder* builder, const char* name, int32_t type, int32_t rank,
                            const int64_t* shape) {
  return Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_REQUIRE(name);
    if (rank > 0) QUERN_REQUIRE(shape);
    const auto element = static_cast<quern::Type>(type);
    if (ElementSize(element) == 0 || rank < 0 || rank > QUERN_MAX_RANK ||
        std::any_of(shape, shape + rank, [](int64_t extent) { return extent < -1; })) {
      return Error(QUERN_INVALID_ARGUMENT, "input \"", name,
                   "\" needs a quern_type, a rank of 0 to ", QUERN_MAX_RANK,
                   ", and extents from -1 up");
    }
    return model.AddInput(
        {name, element, quern::Shape(shape, shape + rank), std::vector<std::string>(rank)});
  });
}

int32_t quern_builder_constant(quern_builder* builder, const quern_tensor* tensor) {
  return Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_ASSIGN(const quern::CallersTensor given, quern::ReadTensor(tensor));
    StatusOr<quern::Value> constant = CopyToConstant(given);
    QUERN_TRY(quern::InContext(constant.status(), "a constant"));
    return model.AddConstant(*std::move(constant));
  });
}

int32_t quern_builder_scalar(quern_builder* builder, float value) {
  return AddNumbers(builder, QUERN_FLOAT32, 0, 1, &value);
}

int32_t quern_builder_ints(quern_builder* builder, size_t count, const int64_t* values) {
  return AddNumbers(builder, QUERN_INT64, 1, count, values);
}

int32_t quern_builder_op(quern_builder* builder, const char* op, size_t input_count,
                         const int32_t* inputs, const char* attributes) {
  return Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_ASSIGN(quern::Node node, ReadNode({sizeof(quern_node), op, "", input_count, inputs, 1,
                                             nullptr, 0, nullptr}));
    QUERN_ASSIGN(node.attributes, quern::ParseAttributes(attributes != nullptr ? attributes : ""));
    node.name = node.attributes.Text("name");
    node.attributes.Erase("name");
    QUERN_ASSIGN(const std::vector<ValueId> outputs, model.AddNode(std::move(node)));
    return outputs[0];
  });
}

void quern_builder_node(quern_builder* builder, const quern_node* node, int32_t* out_values) {
  const bool has_count = node != nullptr && node->struct_size >= offsetof(quern_node, outputs);
  if (has_count && out_values != nullptr) std::fill_n(out_values, node->output_count, kNoValue);
  Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_REQUIRE(node);
    QUERN_REQUIRE(out_values);
    QUERN_ASSIGN(const quern_node copy, quern::ReadStruct(node, "quern_node"));
    QUERN_ASSIGN(quern::Node read, ReadNode(copy));
    QUERN_ASSIGN(const std::vector<ValueId> outputs, model.AddNode(std::move(read)));
    std::ranges::copy(outputs, out_values);
    return kNoValue;
  });
}

void quern_builder_import(quern_builder* builder, const quern_graph* graph, const int32_t* inputs,
                          int32_t* out_values) {
  // `out_values` may be `inputs`, so it is written last.
  std::vector<ValueId> outputs;
  Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_REQUIRE(graph);
    const std::span given(inputs, inputs != nullptr ? graph->inputs.size() : 0);
    QUERN_ASSIGN(outputs, model.Import(graph->model, graph->custom, given));
    for (size_t i = 0; out_values == nullptr && i < outputs.size(); ++i) {
      QUERN_TRY(model.AddOutput(graph->model.outputs[i], outputs[i]));
    }
    return kNoValue;
  });
  for (size_t i = 0; out_values != nullptr && i < quern_graph_output_count(graph); ++i) {
    out_values[i] = i < outputs.size() ? outputs[i] : kNoValue;
  }
}

int32_t quern_builder_find(quern_builder* builder, const char* name) {
  return Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_REQUIRE(name);
    return model.Find(name);
  });
}

void quern_builder_output(quern_builder* builder, const char* name, int32_t value) {
  Add(builder, [&](ModelBuilder& model) -> StatusOr<ValueId> {
    QUERN_REQUIRE(name);
    QUERN_TRY(model.AddOutput({name, quern::Type::kUnknown, std::nullopt, {}}, value));
    return kNoValue;
  });
}

quern_error* quern_builder_finish(const quern_builder* builder, quern_graph** out_graph) {
  return Create(out_graph, [&]() -> StatusOr<quern_graph*> {
    QUERN_REQUIRE(builder);
    if (absl::IsResourceExhausted(builder->status)) throw std::bad_alloc();
    QUERN_TRY(builder->status);
    if (builder->builder.model().outputs.empty()) {
      return Error(QUERN_FAILED_PRECONDITION,
                   "the graph has no output; name one with quern_builder_output");
    }
    return new quern_graph(builder->builder.model(), builder->builder.custom());
  });
}

quern_error* quern_primitive_create(quern_engine* engine, const quern_builder* builder,
                                    quern_instance** out_instance) {
  if (out_instance != nullptr) *out_instance = nullptr;
  quern_graph* graph = nullptr;
  quern_program* program = nullptr;
  quern_error* error = quern_builder_finish(builder, &graph);
  if (error == nullptr) error = quern_program_compile(engine, graph, nullptr, &program);
  if (error == nullptr) error = quern_instance_create(program, out_instance);
  quern_program_release(program);
  quern_graph_release(graph);
  return error;
}
