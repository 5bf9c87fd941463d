// What an engine does for all of its devices: memory, threads, the log and progress. The embedder's
// callbacks may replace any of them.

#ifndef QUERN_RUNTIME_ENGINE_SERVICES_H_
#define QUERN_RUNTIME_ENGINE_SERVICES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/host.h"
#include "base/os/file.h"
#include "quern/plugin.h"
#include "runtime/engine/options.h"
#include "runtime/engine/thread_pool.h"

namespace quern {

class Services {
 public:
  static StatusOr<std::shared_ptr<Services>> Create(const Options& options);
  explicit Services(const Options& options);

  void* Allocate(size_t size) const;
  void Deallocate(void* memory, size_t size) const;
  void ParallelFor(size_t count, ThreadPool::Task task, void* argument);
  void Log(int32_t level, const char* message) const;
  int32_t Progress(const char* activity, size_t done, size_t total) const;

 private:
  void RunTasks(size_t count, ThreadPool::Task task, void* argument);

  const quern_callbacks callbacks_;
  ThreadPool pool_;
  std::optional<os::AppendFile> log_;
};

// The services and one plugin's options, as the table that the plugin is given.
class PluginHost : private quern_host {
 public:
  PluginHost(std::shared_ptr<Services> services, Options options);
  PluginHost(const PluginHost&) = delete;

  const quern_host* table() const { return this; }
  Host host() const { return Host(this); }
  const Options& options() const { return options_; }

  // The same services, with other options.
  std::unique_ptr<PluginHost> With(Options options) const {
    return std::make_unique<PluginHost>(services_, std::move(options));
  }

 private:
  static const PluginHost& Of(const quern_host* host) {
    return *static_cast<const PluginHost*>(host);
  }

  const std::shared_ptr<Services> services_;
  const Options options_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_SERVICES_H_
