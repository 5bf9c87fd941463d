#include "runtime/engine/services.h"

#include "base/os/float_mode.h"
#include "base/os/memory.h"
#include "runtime/cancellation.h"

namespace quern {

StatusOr<std::shared_ptr<Services>> Services::Create(const Options& options) {
  auto services = std::make_shared<Services>(options);
  if (const char* path = options.Find("log"); *path != '\0') {
    StatusOr<os::AppendFile> log = os::AppendFile::Open(path, "write the log");
    if (!log.ok()) return Error(QUERN_INVALID_ARGUMENT, log.status().message());
    services->log_.emplace(*std::move(log));
  }
  return services;
}

Services::Services(const Options& options)
    : callbacks_(options.callbacks), pool_(options.Int("threads")) {}

void* Services::Allocate(size_t size) const {
  if (callbacks_.allocate == nullptr) return os::AllocateAligned(size);
  void* memory = callbacks_.allocate(callbacks_.context, size, os::kCacheLine);
  if (reinterpret_cast<uintptr_t>(memory) % os::kCacheLine == 0) return memory;
  Log(QUERN_LOG_WARNING, "the callback `allocate` ignored the alignment");
  Deallocate(memory, size);
  return nullptr;
}

void Services::Deallocate(void* memory, size_t size) const {
  if (callbacks_.deallocate == nullptr) return os::FreeAligned(memory, size);
  callbacks_.deallocate(callbacks_.context, memory, size);
}

// The tasks of a compilation heed its cancellation on any thread.
void Services::ParallelFor(size_t count, ThreadPool::Task task, void* argument) {
  struct Job {
    ThreadPool::Task task;
    void* argument;
    const int32_t* cancelled;
  } job = {task, argument, CancellationScope::Flag()};
  if (job.cancelled == nullptr) return RunTasks(count, task, argument);
  const auto in_scope = [](void* given, size_t index) {
    const Job& job = *static_cast<Job*>(given);
    const CancellationScope scope(job.cancelled);
    job.task(job.argument, index);
  };
  RunTasks(count, in_scope, &job);
}

void Services::RunTasks(size_t count, ThreadPool::Task task, void* argument) {
  if (callbacks_.parallel_for == nullptr || count <= 1) {
    return pool_.ParallelFor(count, task, argument);
  }
  using Job = std::pair<ThreadPool::Task, void*>;
  Job job(task, argument);
  const auto in_standard_mode = [](void* given, size_t index) {
    const os::ScopedFloatMode mode;
    static_cast<Job*>(given)->first(static_cast<Job*>(given)->second, index);
  };
  callbacks_.parallel_for(callbacks_.context, count, in_standard_mode, &job);
}

void Services::Log(int32_t level, const char* message) const {
  if (callbacks_.log != nullptr) callbacks_.log(callbacks_.context, level, message);
  if (!log_) return;
  const char* label = level >= QUERN_LOG_WARNING ? "warning: "
                      : level == QUERN_LOG_INFO  ? "info: "
                                                 : "debug: ";
  log_->AppendLine(label, message);
}

int32_t Services::Progress(const char* activity, size_t done, size_t total) const {
  if (IsSet(CancellationScope::Flag())) return 1;
  if (callbacks_.progress == nullptr) return 0;
  return callbacks_.progress(callbacks_.context, activity, done, total);
}

PluginHost::PluginHost(std::shared_ptr<Services> services, Options options)
    : quern_host(), services_(std::move(services)), options_(std::move(options)) {
  struct_size = sizeof(quern_host);
  threads = options_.Int("threads");
  option = [](auto* host, auto* name) { return Of(host).options_.Find(name); };
  pointer_option = [](auto* host, auto* name) { return Of(host).options_.Pointer(name); };
  allocate = [](auto* host, size_t size) { return Of(host).services_->Allocate(size); };
  deallocate = [](auto* host, auto... args) { Of(host).services_->Deallocate(args...); };
  parallel_for = [](auto* host, auto... args) { Of(host).services_->ParallelFor(args...); };
  log = [](auto* host, auto... args) { Of(host).services_->Log(args...); };
  progress = [](auto* host, auto... args) { return Of(host).services_->Progress(args...); };
}

}  // namespace quern
