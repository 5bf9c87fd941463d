#ifndef QUERN_PLUGINS_OPENCL_PLAN_CONSTANTS_H_
#define QUERN_PLUGINS_OPENCL_PLAN_CONSTANTS_H_

#include <memory>
#include <span>

#include "base/error.h"
#include "base/weight_store.h"
#include "plugins/opencl/driver/context.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

// An engine's packed weights on the device. They go when the last plan that holds them does.
class Constants {
 public:
  explicit Constants(const Context& context) : context_(context) {}

  // Safe to call from several threads at once.
  StatusOr<std::shared_ptr<const Buffer>> Get(const Storage& storage) {
    const auto upload = [&]() -> StatusOr<Buffer> {
      const auto bytes = std::make_unique<std::byte[]>(storage.bytes);
      QUERN_TRY(storage.fill(std::span(bytes.get(), storage.bytes)));
      return context_.NewBuffer(storage.bytes, bytes.get(), CL_MEM_READ_ONLY);
    };
    if (!storage.key.empty()) return store_.Get<Buffer>(storage.bytes, storage.key, upload);
    QUERN_ASSIGN(Buffer buffer, upload());
    return std::make_shared<const Buffer>(std::move(buffer));
  }

 private:
  const Context& context_;
  WeightStore store_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_PLAN_CONSTANTS_H_
