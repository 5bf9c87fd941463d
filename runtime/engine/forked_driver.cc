#include "runtime/engine/forked_driver.h"

#include <atomic>
#include <cstdint>

#include "base/os/process.h"

namespace quern {
namespace {

constexpr uint32_t kNobody = UINT32_MAX;

// The ForkCount of the process that started the drivers.
std::atomic<uint32_t> starter = kNobody;

quern_error refusal = {
    QUERN_FAILED_PRECONDITION,
    "OpenCL's drivers were started in the process that this one was forked from, and do not "
    "survive a fork; fork before any device is listed or opened, or start a new program, as "
    "Python's multiprocessing does with the method 'spawn'",
    nullptr};

bool UsesOpenCl(const Plugin& plugin) { return plugin.Honours("opencl.context"); }

template <typename... Arguments>
void Disable(quern_error* (*&entry)(Arguments...)) {
  entry = [](Arguments...) { return &refusal; };
}

}  // namespace

Status StartDrivers(const Plugin& plugin) {
  if (!UsesOpenCl(plugin)) return OkStatus();
  if (HasInheritedDrivers()) return FromError(&refusal);
  starter = os::ForkCount();
  return OkStatus();
}

bool HasInheritedDrivers() {
  const uint32_t count = starter.load(std::memory_order_relaxed);
  return count != kNobody && count != os::ForkCount();
}

Plugin WithoutInheritedDrivers(Plugin plugin) {
  if (!UsesOpenCl(plugin)) return plugin;
  [](auto&... entries) { (Disable(entries), ...); }(
      plugin.open, plugin.review, plugin.compile, plugin.create_execution, plugin.run,
      plugin.create_stream, plugin.wait, plugin.allocate, plugin.wrap, plugin.write, plugin.read);
  plugin.release_memory = [](void* /*backend*/, void* /*memory*/) {};
  plugin.step_time = nullptr;
  plugin.extension = nullptr;
  return plugin;
}

}  // namespace quern
