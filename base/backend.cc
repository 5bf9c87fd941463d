#include "base/backend.h"

#include <utility>

#include "base/ir/graph_abi.h"
#include "base/ir/symbols.h"

namespace quern::backend_internal {
namespace {

// A plan, with its steps as C sees them.
struct ExportedPlan {
  explicit ExportedPlan(const quern_plugin_graph& graph) : symbols(VariablesOf(graph)) {}

  Symbols symbols;
  std::unique_ptr<Plan> plan;
  std::vector<quern_plugin_step> steps;
};

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

template <typename T>
Status HandOver(StatusOr<std::unique_ptr<T>> object, void** out) {
  if (object.ok()) *out = object->release();
  return object.status();
}

Status HandOver(StatusOr<void*> memory, void** out) {
  if (memory.ok()) *out = *memory;
  return memory.status();
}

Backend& AsBackend(void* backend) { return *static_cast<Backend*>(backend); }
DeviceBackend& AsDevice(void* backend) { return static_cast<DeviceBackend&>(AsBackend(backend)); }
ExportedPlan& AsPlan(void* plan) { return *static_cast<ExportedPlan*>(plan); }

quern_error* Review(void* backend, const quern_plugin_graph* exported,
                    void (*decline)(void*, size_t, const char*), void* context) {
  return Guard([&] {
    Symbols symbols(VariablesOf(*exported));
    const Graph graph = ImportGraph(*exported, &symbols);
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const std::string reason = AsBackend(backend).DeclineReason(graph, graph.nodes[index]);
      if (!reason.empty()) decline(context, index, reason.c_str());
    }
    return OkStatus();
  });
}

quern_error* Compile(void* backend, const quern_plugin_graph* graph, void** out_plan) {
  return Guard([&] {
    auto exported = std::make_unique<ExportedPlan>(*graph);
    QUERN_ASSIGN(exported->plan,
                 AsBackend(backend).Compile(ImportGraph(*graph, &exported->symbols)));
    exported->symbols.Seal();
    for (const StepInfo& step : exported->plan->step_infos) {
      exported->steps.push_back({sizeof(quern_plugin_step), step.implementation.c_str(),
                                 step.nodes.size(), step.nodes.data()});
    }
    *out_plan = exported.release();
    return OkStatus();
  });
}

void AddPlanFunctions(quern_plugin& table) {
  table.review = Review;
  table.compile = Compile;
  table.release_plan = Delete<ExportedPlan>;
  table.scratchpad = [](void* plan, size_t* out_count) -> const size_t* {
    const std::vector<size_t>& blocks = AsPlan(plan).plan->scratchpad_blocks;
    *out_count = blocks.size();
    return blocks.data();
  };
  table.step = [](void* plan, size_t index) -> const quern_plugin_step* {
    return index < AsPlan(plan).steps.size() ? &AsPlan(plan).steps[index] : nullptr;
  };
  table.create_execution = [](void* plan, void* stream, void** out) {
    return Guard([&] {
      return HandOver(AsPlan(plan).plan->CreateExecution(static_cast<Stream*>(stream)), out);
    });
  };
  table.release_execution = Delete<Execution>;
  table.run = [](void* execution, const quern_run_args* args) {
    return Guard([&] { return static_cast<Execution*>(execution)->Run(*args); });
  };
  table.step_time = [](void* execution, size_t step, double* out_start, double* out_duration) {
    const StepTime time = static_cast<Execution*>(execution)->TimeOf(step);
    *out_start = time.start_us;
    *out_duration = time.duration_us;
  };
}

void AddExtentFunctions(quern_plugin& table) {
  table.check_extents = [](void* plan, const int64_t* variables) {
    Symbols::Values values;
    return AsPlan(plan).symbols.Derive(variables, values);
  };
  table.resize = [](void* plan, void* execution, const int64_t* variables,
                    const size_t** out_blocks, size_t* out_count) {
    return Guard([&] {
      const Symbols& symbols = AsPlan(plan).symbols;
      Symbols::Values values;
      symbols.Derive(variables, values);
      QUERN_ASSIGN(const std::span<const size_t> blocks,
                   static_cast<Execution*>(execution)->Resize({values.data(), symbols.size()}));
      *out_blocks = blocks.data();
      *out_count = blocks.size();
      return OkStatus();
    });
  };
}

void AddDeviceFunctions(quern_plugin& table) {
  table.create_stream = [](void* backend, void** out) {
    return Guard([&] { return HandOver(AsDevice(backend).CreateStream(), out); });
  };
  table.release_stream = Delete<Stream>;
  table.wait = [](void* stream) {
    return Guard([&] { return static_cast<Stream*>(stream)->Wait(); });
  };
  table.allocate = [](void* backend, size_t size, void** out) {
    return Guard([&] { return HandOver(AsDevice(backend).Allocate(size), out); });
  };
  table.wrap = [](void* backend, void* native, size_t size, void** out) {
    return Guard([&] { return HandOver(AsDevice(backend).Wrap(native, size), out); });
  };
  table.release_memory = [](void* backend, void* memory) { AsDevice(backend).Release(memory); };
  table.write = [](void* stream, quern_region destination, const void* source, size_t size) {
    return Guard([&] { return static_cast<Stream*>(stream)->Write(destination, source, size); });
  };
  table.read = [](void* stream, quern_region source, void* destination, size_t size) {
    return Guard([&] { return static_cast<Stream*>(stream)->Read(source, destination, size); });
  };
}

}  // namespace

quern_plugin TableWithoutDevices(const char* target, uint32_t flags, const char* const* options) {
  quern_plugin table = {};
  table.struct_size = sizeof(quern_plugin);
  table.abi_major = QUERN_ABI_MAJOR;
  table.abi_minor = QUERN_ABI_MINOR;
  table.target = target;
  table.flags = flags;
  table.options = options;
  table.close = Delete<Backend>;
  table.extension = [](void* backend, const char* name) {
    return AsBackend(backend).Extension(name);
  };
  AddPlanFunctions(table);
  if ((flags & QUERN_PLUGIN_TAKES_EXTENTS) != 0) AddExtentFunctions(table);
  if ((flags & QUERN_PLUGIN_ON_HOST) == 0) AddDeviceFunctions(table);
  return table;
}

Status Report(const StatusOr<std::vector<DeviceInfo>>& devices,
              void (*found)(void*, const quern_device_info*), void* context) {
  QUERN_TRY(devices.status());
  for (const DeviceInfo& device : *devices) {
    const quern_device_info info = {.struct_size = sizeof(quern_device_info),
                                    .target = "",  // The runtime's to fill in.
                                    .name = device.name.c_str(),
                                    .platform = device.platform.c_str(),
                                    .driver = device.driver.c_str(),
                                    .kind = device.kind,
                                    .translated = device.translated,
                                    .memory_bytes = device.memory_bytes};
    found(context, &info);
  }
  return OkStatus();
}

}  // namespace quern::backend_internal
