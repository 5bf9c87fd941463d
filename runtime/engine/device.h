// A device that a plugin offers, and the same once it is open.

#ifndef QUERN_RUNTIME_ENGINE_DEVICE_H_
#define QUERN_RUNTIME_ENGINE_DEVICE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/host.h"
#include "base/os/process.h"
#include "quern/plugin.h"
#include "runtime/engine/forked_driver.h"
#include "runtime/engine/plugins.h"
#include "runtime/engine/services.h"

namespace quern {

// Leaks what a child inherits along with drivers, since releasing it could call them.
class PluginDeleter {
 public:
  PluginDeleter(void (*release)(void*)) : release_(release) {}
  PluginDeleter(std::nullptr_t) {}

  void operator()(void* object) const {
    if (fork_count_ == os::ForkCount() || !HasInheritedDrivers()) release_(object);
  }

 private:
  void (*release_)(void*) = nullptr;
  uint32_t fork_count_ = os::ForkCount();
};

// One of a plugin's objects, with the function that releases it.
using PluginObject = std::unique_ptr<void, PluginDeleter>;

class Candidate {
 public:
  Candidate(const Plugin& plugin, size_t index, const quern_device_info& info);
  Candidate(const Candidate&) = delete;

  const Plugin& plugin() const { return HasInheritedDrivers() ? plugin_after_fork_ : plugin_; }
  size_t index() const { return index_; }
  const quern_device_info& info() const { return info_; }

  // Such as: opencl device "NVIDIA H100".
  std::string Text() const;

 private:
  const Plugin plugin_, plugin_after_fork_;
  const size_t index_;
  const std::string name_, platform_, driver_;
  quern_device_info info_;
};

using Candidates = std::vector<std::shared_ptr<const Candidate>>;

// At least one, or why there is none.
StatusOr<Candidates> ListDevices(const Plugin& plugin, const PluginHost& host);

class Device {
 public:
  static StatusOr<std::shared_ptr<const Device>> Open(std::shared_ptr<const Candidate> candidate,
                                                      std::unique_ptr<PluginHost> host);
  Device(std::shared_ptr<const Candidate> candidate, std::unique_ptr<PluginHost> host,
         PluginObject backend);

  const Candidate& candidate() const { return *candidate_; }
  const quern_device_info& info() const { return candidate_->info(); }
  const Plugin& plugin() const { return candidate_->plugin(); }
  bool on_host() const { return plugin().on_host(); }
  Host host() const { return host_->host(); }
  const quern_host* host_table() const { return host_->table(); }
  void* backend() const { return backend_.get(); }

  // Null on the host.
  StatusOr<PluginObject> CreateStream() const;

 private:
  const std::shared_ptr<const Candidate> candidate_;
  const std::unique_ptr<PluginHost> host_;
  const PluginObject backend_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_DEVICE_H_
