// quern/plugin.h for backends written in C++, which has the contracts. A plugin implements these
// interfaces, and returns MakePluginTable's result.

#ifndef QUERN_BASE_BACKEND_H_
#define QUERN_BASE_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/host.h"
#include "base/ir/graph.h"
#include "quern/plugin.h"

namespace quern {

struct DeviceInfo {
  std::string name, platform, driver;
  quern_device_kind kind = QUERN_DEVICE_CPU;
  bool translated = false;
  uint64_t memory_bytes = 0;
};

// What quern_instance_stream returns.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual Status Write(quern_region destination, const void* source, size_t size) = 0;
  virtual Status Read(quern_region source, void* destination, size_t size) = 0;
  virtual Status Wait() = 0;
};

struct StepTime {
  double start_us = 0, duration_us = 0;
};

class Execution {
 public:
  virtual ~Execution() = default;
  virtual Status Run(const quern_run_args& args) = 0;
  virtual StepTime TimeOf(size_t step) = 0;

  // In a plugin that takes extents: sets the variables at which the graph's Extents are evaluated,
  // which satisfy all guards. They are borrowed for the call. Returns the scratchpad's blocks.
  virtual StatusOr<std::span<const size_t>> Resize(Variables /*variables*/) {
    return Error(QUERN_INTERNAL, "the plugin takes no extents");
  }
};

struct StepInfo {
  std::string implementation;
  std::vector<int32_t> nodes;  // The main one first.
};

class Plan {
 public:
  virtual ~Plan() = default;

  // `stream` is null in a plugin on the host.
  virtual StatusOr<std::unique_ptr<Execution>> CreateExecution(Stream* stream) const = 0;

  // Filled in by Backend::Compile.
  std::vector<size_t> scratchpad_blocks;
  std::vector<StepInfo> step_infos;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Why it declines a node; empty if it takes it.
  virtual std::string DeclineReason(const Graph& graph, const Node& node) = 0;

  // The graph's constants can be read only during the call. Its Extents last as long as the plan,
  // which holds wherever the guards do that this call records.
  virtual StatusOr<std::unique_ptr<Plan>> Compile(const Graph& graph) = 0;

  virtual const void* Extension(std::string_view /*name*/) { return nullptr; }
};

// A backend with memory and a queue of its own.
class DeviceBackend : public Backend {
 public:
  virtual StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  virtual StatusOr<void*> Allocate(size_t size) = 0;
  virtual StatusOr<void*> Wrap(void* native, size_t size) = 0;
  virtual void Release(void* memory) = 0;
};

inline bool IsCancelled(const quern_run_args& args) {
  return args.cancelled != nullptr && __atomic_load_n(args.cancelled, __ATOMIC_RELAXED) != 0;
}

inline std::byte* HostAddress(quern_region region) {
  return static_cast<std::byte*>(region.memory) + region.offset;
}

namespace backend_internal {

quern_plugin TableWithoutDevices(const char* target, uint32_t flags, const char* const* options);
Status Report(const StatusOr<std::vector<DeviceInfo>>& devices,
              void (*found)(void*, const quern_device_info*), void* context);

}  // namespace backend_internal

// `open` returns a DeviceBackend, unless `flags` has QUERN_PLUGIN_ON_HOST.
template <StatusOr<std::vector<DeviceInfo>> (*list_devices)(Host host),
          StatusOr<std::unique_ptr<Backend>> (*open)(Host host, size_t device)>
quern_plugin MakePluginTable(const char* target, uint32_t flags, const char* const* options) {
  quern_plugin table = backend_internal::TableWithoutDevices(target, flags, options);
  table.list_devices = [](const quern_host* host, auto found, void* context) {
    return Guard(
        [&] { return backend_internal::Report(list_devices(Host(host)), found, context); });
  };
  table.open = [](const quern_host* host, size_t device, void** out_backend) {
    return Guard([&] {
      QUERN_ASSIGN(std::unique_ptr<Backend> backend, open(Host(host), device));
      *out_backend = backend.release();
      return OkStatus();
    });
  };
  return table;
}

}  // namespace quern

#endif  // QUERN_BASE_BACKEND_H_
