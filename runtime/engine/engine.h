// The chosen device, and the fallbacks: the next devices of the ranking, cpu_jit and the reference.

#ifndef QUERN_RUNTIME_ENGINE_ENGINE_H_
#define QUERN_RUNTIME_ENGINE_ENGINE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/os/fork.h"
#include "runtime/engine/device.h"
#include "runtime/engine/options.h"
#include "runtime/engine/plugins.h"
#include "runtime/engine/selection.h"
#include "runtime/engine/services.h"
#include "runtime/reference/custom.h"

namespace quern {

// Safe to use from several threads at once.
class Engine {
 public:
  static StatusOr<std::shared_ptr<Engine>> Create(Options options);
  static StatusOr<DeviceList> ListDevices(Options options);
  Engine(std::shared_ptr<Services> services, const Options& options);

  const Options& options() const { return host_.options(); }
  Host host() const { return host_.host(); }
  const std::shared_ptr<const Device>& device() const { return device_; }

  // With the target "auto", the next best device after one that failed to build a model; else, or
  // if none is left, `failure`.
  StatusOr<std::shared_ptr<const Device>> MoveOn(const Device& failed, const Status& failure);

  // What takes the nodes that a target declines: cpu_jit, or null if it cannot be loaded.
  std::shared_ptr<const Device> Cpu();
  // What takes the nodes that cpu_jit declines too.
  StatusOr<std::shared_ptr<const Device>> OpenReferenceDevice(const CustomOperators& custom) const;

 private:
  // The first candidate that starts, from that index of the ranking on.
  StatusOr<std::shared_ptr<const Device>> OpenFrom(size_t index, Status failure);

  const PluginHost host_;
  Candidates ranking_;
  std::shared_ptr<const Device> device_;

  os::ForkAwareMutex mutex_;
  PluginFinder finder_;
  std::vector<std::shared_ptr<const Device>> opened_;  // Indexed as the ranking is.
  std::optional<std::shared_ptr<const Device>> cpu_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_ENGINE_H_
