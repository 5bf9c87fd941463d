// The runtime's services to a plugin, for C++.

#ifndef QUERN_BASE_HOST_H_
#define QUERN_BASE_HOST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "quern/plugin.h"

namespace quern {

struct HostDeleter {
  void operator()(std::byte* memory) const { host->deallocate(host, memory, size); }

  const quern_host* host = nullptr;
  size_t size = 0;
};

// 64-byte aligned, from the embedder's allocator if there is one.
using HostMemory = std::unique_ptr<std::byte[], HostDeleter>;

class Host {
 public:
  explicit Host(const quern_host* host) : host_(host) {}

  // The runtime has checked the values of the options that it declares.
  std::string_view Option(const char* name) const;
  bool BoolOption(const char* name) const { return Option(name) == "true"; }
  int64_t IntOption(const char* name) const;
  void* PointerOption(const char* name) const { return host_->pointer_option(host_, name); }

  StatusOr<HostMemory> Allocate(size_t size) const;

  int threads() const { return static_cast<int>(host_->threads); }

  // Allocates nothing. The task must not throw.
  void ParallelFor(size_t count, absl::FunctionRef<void(size_t)> task) const;

  // For tasks that can fail or throw; returns the first failure.
  Status TryParallelFor(size_t count, absl::FunctionRef<Status(size_t)> task) const;

  template <typename... Pieces>
  void Log(quern_log_level level, const Pieces&... pieces) const {
    host_->log(host_, level, absl::StrCat(pieces...).c_str());
  }

  // An error if the embedder cancels.
  Status Progress(const char* activity, size_t done, size_t total) const;

 private:
  const quern_host* host_;
};

}  // namespace quern

#endif  // QUERN_BASE_HOST_H_
