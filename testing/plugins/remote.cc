// The target "remote", which treats the runtime as strictly as any GPU could:
//
// - Its memory handles are addresses that fault.
// - Copies and runs take effect as late as they may, when their stream is waited for.
// - It declines every other node, unless the option "remote.declines" is "none".
// - It aborts when the runtime breaks a rule of quern/plugin.h.
//
// The arithmetic is cpu_jit's. The option "remote.devices" lists its devices, separated by commas,
// and words in a device's name say what it is like:
//
//   emulated  is of the kind CPU      dead    fails to start       plain    has no queue hints
//   layered   is translated           clumsy  fails to compile     fragile  is lost at a wait

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "quern/plugin.h"

namespace {

// From the folder that tests run in.
constexpr char kCpuPlugin[] = "plugins/cpu_jit/libquern_cpu_jit.so";

quern_error no_driver = {QUERN_UNAVAILABLE, "no driver is installed", nullptr};
quern_error dead = {QUERN_UNAVAILABLE, "the device does not answer", nullptr};
quern_error no_hints = {QUERN_UNSUPPORTED, "the device has no queue hints", nullptr};
quern_error clumsy = {QUERN_INTERNAL, "the compiler crashed", nullptr};
quern_error lost = {QUERN_DEVICE_LOST, "the device is gone", nullptr};
quern_error out_of_memory = {QUERN_OUT_OF_MEMORY, "out of memory", nullptr};

void Insist(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "remote: %s\n", rule);
  std::abort();
}

template <typename Body>
quern_error* Guard(Body body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

const quern_plugin& Cpu() {
  static const quern_plugin* const kTable = [] {
    void* library = dlopen(kCpuPlugin, RTLD_NOW | RTLD_LOCAL);
    Insist(library != nullptr, "cpu_jit is among a test's data");
    return reinterpret_cast<decltype(&quern_plugin_get)>(dlsym(library, "quern_plugin_get"))(
        QUERN_ABI_MAJOR, QUERN_ABI_MINOR);
  }();
  return *kTable;
}

// ---- Memory

struct Memory {
  explicit Memory(size_t size) : bytes(new (kAlignment) std::byte[size]), size(size) {
    std::memset(bytes, 0xFF, size);
  }
  Memory(const Memory&) = delete;
  ~Memory() { operator delete[](bytes, kAlignment); }

  static constexpr std::align_val_t kAlignment{64};
  std::byte* bytes;
  size_t size;
};
using MemoryPtr = std::shared_ptr<Memory>;

// Turns the address of a MemoryPtr into a handle, and back.
void* Flip(void* pointer) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(pointer) ^ uint64_t{1} << 63);
}

MemoryPtr& MemoryOf(void* handle) { return *static_cast<MemoryPtr*>(Flip(handle)); }

// Keeps the memory for as long as work needs it.
std::shared_ptr<std::byte> Reach(quern_region region, size_t size) {
  const MemoryPtr& memory = MemoryOf(region.memory);
  Insist(region.offset + size <= memory->size, "a region lies within its memory");
  return {memory, memory->bytes + region.offset};
}

// ---- Objects, each of which holds the one that it was made from

// Counts on being the last holder.
template <typename T>
void Release(void* handle) {
  auto* object = static_cast<std::shared_ptr<T>*>(handle);
  Insist(object->use_count() == 1, "objects go after their work and before their makers");
  delete object;
}

template <typename T>
const std::shared_ptr<T>& Of(void* handle) {
  return *static_cast<std::shared_ptr<T>*>(handle);
}

template <typename T>
quern_error* HandOver(std::shared_ptr<T> object, void** out) {
  *out = new std::shared_ptr<T>(std::move(object));
  return nullptr;
}

// One of cpu_jit's objects.
struct Inner {
  explicit Inner(void (*release)(void*)) : release(release) {}
  Inner(const Inner&) = delete;
  ~Inner() {
    if (handle != nullptr) release(handle);
  }

  void (*release)(void*);
  void* handle = nullptr;
};

struct Backend {
  bool Is(std::string_view word) const { return name.find(word) != std::string::npos; }

  std::string name;
  bool declines = true;
  Inner inner{Cpu().close};
};

struct Plan {
  std::shared_ptr<Backend> backend;
  std::vector<size_t> input_bytes, output_bytes;
  std::span<const size_t> scratchpad;
  Inner inner{Cpu().release_plan};
};

struct Stream {
  ~Stream() { Insist(work.empty(), "a stream is waited for before it goes"); }

  std::shared_ptr<Backend> backend;
  std::vector<std::function<quern_error*()>> work;
};

struct Execution {
  std::shared_ptr<Plan> plan;
  std::shared_ptr<Stream> stream;
  Inner inner{Cpu().release_execution};
};

// ---- Devices

std::string_view Option(const quern_host* host, const char* name, const char* otherwise) {
  const char* value = host->option(host, name);
  return value != nullptr ? value : otherwise;
}

std::vector<std::string> DeviceNames(const quern_host* host) {
  std::vector<std::string> names;
  for (std::string_view list = Option(host, "remote.devices", "Far away"); !list.empty();) {
    names.emplace_back(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(list.size(), names.back().size() + 1));
  }
  return names;
}

quern_error* ListDevices(const quern_host* host, void (*found)(void*, const quern_device_info*),
                         void* context) {
  return Guard([&] {
    const std::vector<std::string> names = DeviceNames(host);
    for (const std::string& name : names) {
      const Backend device = {name};
      const quern_device_info info = {
          .struct_size = sizeof(info),
          .target = "remote",
          .name = name.c_str(),
          .platform = "remote",
          .driver = "1",
          .kind = device.Is("emulated") ? QUERN_DEVICE_CPU : QUERN_DEVICE_GPU,
          .translated = device.Is("layered"),
          .memory_bytes = 0};
      found(context, &info);
    }
    return names.empty() ? &no_driver : nullptr;
  });
}

quern_error* Open(const quern_host* host, size_t device, void** out_backend) {
  return Guard([&] {
    auto backend = std::make_shared<Backend>();
    backend->name = DeviceNames(host)[device];
    backend->declines = Option(host, "remote.declines", "") != "none";
    if (backend->Is("dead")) return &dead;
    if (backend->Is("plain") && Option(host, "priority", "") != "disabled") return &no_hints;
    quern_error* error = Cpu().open(host, 0, &backend->inner.handle);
    return error != nullptr ? error : HandOver(std::move(backend), out_backend);
  });
}

// ---- Plans

quern_error* Review(void* handle, const quern_plugin_graph* graph,
                    void (*decline)(void*, size_t, const char*), void* context) {
  const Backend& backend = *Of<Backend>(handle);
  for (size_t node = 1; backend.declines && node < graph->node_count; node += 2) {
    decline(context, node, "it takes every other node");
  }
  return Cpu().review(backend.inner.handle, graph, decline, context);
}

size_t BytesOf(const quern_plugin_value& value) {
  const auto among = [&](auto... types) { return ((value.type == types) || ...); };
  size_t bytes = among(QUERN_INT64, QUERN_UINT64, QUERN_FLOAT64)                   ? 8
                 : among(QUERN_INT32, QUERN_UINT32, QUERN_FLOAT32)                 ? 4
                 : among(QUERN_INT16, QUERN_UINT16, QUERN_FLOAT16, QUERN_BFLOAT16) ? 2
                                                                                   : 1;
  for (int axis = 0; axis < value.rank; ++axis) {
    const bool packed = value.type == QUERN_BITS && axis == value.rank - 1;
    bytes *= packed ? (value.shape[axis] + 7) / 8 : value.shape[axis];
  }
  return bytes;
}

quern_error* Compile(void* backend, const quern_plugin_graph* graph, void** out_plan) {
  return Guard([&] {
    auto plan = std::make_shared<Plan>();
    plan->backend = Of<Backend>(backend);
    if (plan->backend->Is("clumsy")) return &clumsy;
    for (const int32_t input : std::span(graph->inputs, graph->input_count)) {
      plan->input_bytes.push_back(BytesOf(*graph->values[input]));
    }
    for (const int32_t output : std::span(graph->outputs, graph->output_count)) {
      plan->output_bytes.push_back(BytesOf(*graph->values[output]));
    }
    quern_error* error = Cpu().compile(plan->backend->inner.handle, graph, &plan->inner.handle);
    if (error != nullptr) return error;
    size_t count = 0;
    const size_t* blocks = Cpu().scratchpad(plan->inner.handle, &count);
    plan->scratchpad = {blocks, count};
    return HandOver(std::move(plan), out_plan);
  });
}

quern_error* CreateExecution(void* plan, void* stream, void** out_execution) {
  return Guard([&] {
    auto execution = std::make_shared<Execution>();
    execution->plan = Of<Plan>(plan);
    execution->stream = Of<Stream>(stream);
    quern_error* error =
        Cpu().create_execution(execution->plan->inner.handle, nullptr, &execution->inner.handle);
    return error != nullptr ? error : HandOver(std::move(execution), out_execution);
  });
}

// ---- Work

template <typename Work>
quern_error* Defer(Stream& stream, Work work) {
  stream.work.emplace_back(std::move(work));
  return nullptr;
}

quern_error* Run(void* handle, const quern_run_args* args) {
  return Guard([&] {
    const std::shared_ptr<Execution>& execution = Of<Execution>(handle);
    std::vector<std::shared_ptr<std::byte>> memory;
    std::vector<quern_region> regions;
    const auto add = [&](const quern_region* given, std::span<const size_t> sizes) {
      for (const size_t size : sizes) {
        regions.push_back({memory.emplace_back(Reach(*given++, size)).get(), 0});
      }
    };
    add(args->inputs, execution->plan->input_bytes);
    add(args->outputs, execution->plan->output_bytes);
    add(args->scratchpad, execution->plan->scratchpad);
    return Defer(*execution->stream, [execution, memory, regions, args = *args]() mutable {
      args.inputs = regions.data();
      args.outputs = args.inputs + execution->plan->input_bytes.size();
      args.scratchpad = args.outputs + execution->plan->output_bytes.size();
      return Cpu().run(execution->inner.handle, &args);
    });
  });
}

quern_error* Write(void* stream, quern_region destination, const void* source, size_t size) {
  return Guard([&] {
    return Defer(*Of<Stream>(stream), [=, memory = Reach(destination, size)] {
      std::memcpy(memory.get(), source, size);
      return nullptr;
    });
  });
}

quern_error* Read(void* stream, quern_region source, void* destination, size_t size) {
  return Guard([&] {
    return Defer(*Of<Stream>(stream), [=, memory = Reach(source, size)] {
      std::memcpy(destination, memory.get(), size);
      return nullptr;
    });
  });
}

quern_error* Wait(void* handle) {
  Stream& stream = *Of<Stream>(handle);
  quern_error* error = stream.backend->Is("fragile") ? &lost : nullptr;
  for (const auto& work : std::exchange(stream.work, {})) {
    if (error == nullptr) error = work();
  }
  return error;
}

quern_error* CreateStream(void* backend, void** out_stream) {
  return Guard([&] {
    auto stream = std::make_shared<Stream>();
    stream->backend = Of<Backend>(backend);
    return HandOver(std::move(stream), out_stream);
  });
}

quern_error* Allocate(void* /*backend*/, size_t size, void** out_memory) {
  Insist(size != 0, "no size is 0");
  return Guard([&] {
    *out_memory = Flip(new MemoryPtr(std::make_shared<Memory>(size)));
    return nullptr;
  });
}

quern_error* Wrap(void* /*backend*/, void* native, size_t /*size*/, void** out_memory) {
  return Guard([&] {
    *out_memory = Flip(new MemoryPtr(MemoryOf(native)));
    return nullptr;
  });
}

constexpr const char* kOptions[] = {"remote.devices", "remote.declines", "remote.context",
                                    "memory_pool",    "priority",        nullptr};

constexpr quern_plugin kPlugin = {
    .struct_size = sizeof(quern_plugin),
    .abi_major = QUERN_ABI_MAJOR,
    .abi_minor = QUERN_ABI_MINOR,
    .target = "remote",
    .flags = 0,
    .options = kOptions,
    .list_devices = ListDevices,
    .open = Open,
    .close = Release<Backend>,
    .review = Review,
    .compile = Compile,
    .release_plan = Release<Plan>,
    .scratchpad =
        [](void* plan, size_t* out_count) {
          *out_count = Of<Plan>(plan)->scratchpad.size();
          return Of<Plan>(plan)->scratchpad.data();
        },
    .step = [](void* plan,
               size_t index) { return Cpu().step(Of<Plan>(plan)->inner.handle, index); },
    .create_execution = CreateExecution,
    .release_execution = Release<Execution>,
    .run = Run,
    .step_time = nullptr,
    .extension = nullptr,
    .create_stream = CreateStream,
    .release_stream = Release<Stream>,
    .wait = Wait,
    .allocate = Allocate,
    .wrap = Wrap,
    .release_memory = [](void* /*backend*/, void* memory) { delete &MemoryOf(memory); },
    .write = Write,
    .read = Read,
    .check_extents = nullptr,
    .resize = nullptr};

}  // namespace

const quern_plugin* quern_plugin_get(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  return &kPlugin;
}
