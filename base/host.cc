#include "base/host.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/numbers.h"

namespace quern {

std::string_view Host::Option(const char* name) const {
  const char* value = host_->option(host_, name);
  return value != nullptr ? value : "";
}

int64_t Host::IntOption(const char* name) const {
  int64_t value = 0;
  return absl::SimpleAtoi(Option(name), &value) ? value : 0;
}

StatusOr<HostMemory> Host::Allocate(size_t size) const {
  size = std::max<size_t>(size, 1);
  void* memory = host_->allocate(host_, size);
  if (memory == nullptr) return Error(QUERN_OUT_OF_MEMORY, "cannot allocate ", size, " bytes");
  return HostMemory(static_cast<std::byte*>(memory), {host_, size});
}

void Host::ParallelFor(size_t count, absl::FunctionRef<void(size_t)> task) const {
  const auto call = [](void* argument, size_t index) {
    (*static_cast<decltype(task)*>(argument))(index);
  };
  host_->parallel_for(host_, count, call, &task);
}

Status Host::TryParallelFor(size_t count, absl::FunctionRef<Status(size_t)> task) const {
  std::atomic<bool> failed = false;
  quern_error* first = nullptr;
  ParallelFor(count, [&](size_t index) {
    if (failed) return;
    quern_error* error = Guard([&] { return task(index); });
    if (error == nullptr) return;
    if (!failed.exchange(true)) {
      first = error;
    } else if (error->release != nullptr) {
      error->release(error);
    }
  });
  return FromError(first);
}

Status Host::Progress(const char* activity, size_t done, size_t total) const {
  if (host_->progress(host_, activity, done, total) == 0) return OkStatus();
  return Error(QUERN_CANCELLED, "cancelled while ", activity);
}

}  // namespace quern
