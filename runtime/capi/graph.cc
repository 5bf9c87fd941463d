// Graphs: loading them, looking at them, and compiling them.

#include <algorithm>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "base/os/fork.h"
#include "runtime/capi/handles.h"
#include "runtime/onnx/load.h"

using quern::Create;
using quern::LoadOptions;
using quern::Model;
using quern::StatusOr;

namespace {

StatusOr<quern::BorrowedTensor> Borrow(const quern_tensor* given) {
  QUERN_ASSIGN(const quern::CallersTensor tensor, quern::ReadTensor(given));
  quern::Binding binding;
  QUERN_TRY(binding.Set(tensor));
  if (!binding.has_elements() || binding.side != quern::kHostSide || !binding.strides.empty()) {
    return quern::Error(QUERN_INVALID_ARGUMENT, "it needs dense elements in host memory");
  }
  return quern::BorrowedTensor{binding.type, binding.host_address()};
}

quern::Status ReadInitializers(const quern_load_args& args, LoadOptions& options) {
  for (size_t i = 0; i < args.initializer_count; ++i) {
    QUERN_REQUIRE(args.initializer_names);
    QUERN_REQUIRE(args.initializer_names[i]);
    QUERN_REQUIRE(args.initializer_values);
    const std::string context = absl::StrCat("initializer \"", args.initializer_names[i], "\"");
    const StatusOr<quern::BorrowedTensor> value = Borrow(args.initializer_values[i]);
    QUERN_TRY(quern::InContext(value.status(), context));
    if (!options.initializers.emplace(args.initializer_names[i], *value).second) {
      return quern::Error(QUERN_INVALID_ARGUMENT, context, " is given twice");
    }
  }
  return quern::OkStatus();
}

StatusOr<quern_graph*> Load(const quern_load_args* given,
                            absl::FunctionRef<StatusOr<Model>(const LoadOptions&)> load) {
  QUERN_ASSIGN(const quern_load_args args, quern::ReadStruct(given, "quern_load_args"));
  QUERN_ASSIGN(quern::CustomOperators custom, quern::ReadOperators(args));
  LoadOptions options;
  options.is_supported = [&](std::string_view op) {
    return quern::IsOperator(op) || quern::IsControlFlow(op) ||
           std::ranges::count(custom, op, &quern::CustomOperator::op) != 0;
  };
  if (args.folder != nullptr) options.folder = args.folder;
  options.borrow = args.borrow != 0;
  QUERN_TRY(ReadInitializers(args, options));
  QUERN_ASSIGN(Model model, load(options));
  return new quern_graph(std::move(model), std::move(custom));
}

StatusOr<quern::ProgramOptions> ReadCompileArgs(const quern_compile_args* given) {
  QUERN_ASSIGN(const quern_compile_args args, quern::ReadStruct(given, "quern_compile_args"));
  quern::ProgramOptions options;
  for (size_t i = 0; i < args.output_count; ++i) {
    QUERN_REQUIRE(args.output_names);
    QUERN_REQUIRE(args.output_names[i]);
    options.outputs.emplace_back(args.output_names[i]);
  }
  for (size_t i = 0; i < args.fixed_count; ++i) {
    QUERN_REQUIRE(args.fixed_names);
    QUERN_REQUIRE(args.fixed_names[i]);
    QUERN_REQUIRE(args.fixed_values);
    QUERN_ASSIGN(const quern::CallersTensor tensor, quern::ReadTensor(args.fixed_values[i]));
    StatusOr<quern::Value> value = CopyToConstant(tensor);
    QUERN_TRY(
        quern::InContext(value.status(), absl::StrCat("input \"", args.fixed_names[i], "\"")));
    value->name = args.fixed_names[i];
    options.fixed.push_back(*std::move(value));
  }
  for (size_t i = 0; i < args.overridden_count; ++i) {
    QUERN_REQUIRE(args.overridden_names);
    QUERN_REQUIRE(args.overridden_names[i]);
    options.overridden.emplace_back(args.overridden_names[i]);
  }
  return options;
}

}  // namespace

quern_graph::quern_graph(Model model, quern::CustomOperators custom)
    : model(std::move(model)), custom(std::move(custom)) {
  const auto describe = [&](const quern::Port& port) -> quern_port {
    std::vector<const char*>& names = dim_names.emplace_back();
    for (const std::string& name : port.dim_names) names.push_back(name.c_str());
    return {.struct_size = sizeof(quern_port),
            .name = port.name.c_str(),
            .type = static_cast<int32_t>(port.type),
            .rank = port.shape ? static_cast<int32_t>(port.shape->size()) : -1,
            .shape = port.shape ? port.shape->data() : nullptr,
            .dim_names = names.data()};
  };
  for (const quern::Port& port : this->model.inputs) inputs.push_back(describe(port));
  for (const auto& input : this->model.optional_inputs) {
    optional_inputs.push_back(describe(input.port));
  }
  for (const quern::Port& port : this->model.outputs) outputs.push_back(describe(port));
}

quern_error* quern_graph_load(const char* path, const quern_load_args* args,
                              quern_graph** out_graph) {
  return Create(out_graph, [&]() -> StatusOr<quern_graph*> {
    QUERN_REQUIRE(path);
    return Load(args, [&](const LoadOptions& options) { return LoadOnnxFile(path, options); });
  });
}

quern_error* quern_graph_load_memory(const void* data, size_t size, const quern_load_args* args,
                                     quern_graph** out_graph) {
  return Create(out_graph, [&]() -> StatusOr<quern_graph*> {
    if (size != 0) QUERN_REQUIRE(data);
    return Load(args, [&](const LoadOptions& options) {
      return LoadOnnxBytes({static_cast<const char*>(data), size}, options);
    });
  });
}

void quern_graph_release(quern_graph* graph) { delete graph; }

size_t quern_graph_input_count(const quern_graph* graph) {
  return graph != nullptr ? graph->inputs.size() : 0;
}

size_t quern_graph_output_count(const quern_graph* graph) {
  return graph != nullptr ? graph->outputs.size() : 0;
}

const quern_port* quern_graph_input(const quern_graph* graph, size_t index) {
  return index < quern_graph_input_count(graph) ? &graph->inputs[index] : nullptr;
}

const quern_port* quern_graph_optional_input(const quern_graph* graph, size_t index) {
  if (graph == nullptr || index >= graph->optional_inputs.size()) return nullptr;
  return &graph->optional_inputs[index];
}

const quern_port* quern_graph_output(const quern_graph* graph, size_t index) {
  return index < quern_graph_output_count(graph) ? &graph->outputs[index] : nullptr;
}

const quern_node* quern_graph_node(const quern_graph* graph, size_t index) {
  if (graph == nullptr || index >= graph->model.graph.nodes.size()) return nullptr;
  try {
    const quern::os::BriefLock lock(graph->mutex);
    while (graph->nodes.size() <= index) {
      graph->nodes.emplace_back(graph->model.graph.nodes[graph->nodes.size()]);
    }
    return graph->nodes[index].get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

const char* quern_graph_value_name(const quern_graph* graph, int32_t value) {
  if (graph == nullptr || static_cast<size_t>(value) >= graph->model.graph.values.size()) {
    return nullptr;
  }
  return graph->model.graph.values[value].name.c_str();
}

const char* quern_graph_metadata_key(const quern_graph* graph, size_t index) {
  if (graph == nullptr || index >= graph->model.metadata.size()) return nullptr;
  return graph->model.metadata[index].first.c_str();
}

const char* quern_graph_metadata(const quern_graph* graph, const char* key) {
  if (graph == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : graph->model.metadata) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

quern_error* quern_program_compile(quern_engine* engine, const quern_graph* graph,
                                   const quern_compile_args* args, quern_program** out_program) {
  return Create(out_program, [&]() -> StatusOr<quern_program*> {
    QUERN_REQUIRE(engine);
    QUERN_REQUIRE(graph);
    QUERN_ASSIGN(quern::ProgramOptions options, ReadCompileArgs(args));
    options.custom = graph->custom;
    QUERN_ASSIGN(auto program,
                 quern::Program::Create(engine->engine, graph->model, std::move(options)));
    return new quern_program{std::move(program), engine->default_scratchpad};
  });
}

void quern_program_release(quern_program* program) { delete program; }

const quern_device_info* quern_program_device(const quern_program* program) {
  return program != nullptr ? &program->program->device()->info() : nullptr;
}
