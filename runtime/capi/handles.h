// What the C API's handles are, and the checks that its entry points share.

#ifndef QUERN_RUNTIME_CAPI_HANDLES_H_
#define QUERN_RUNTIME_CAPI_HANDLES_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/ir/graph_abi.h"
#include "base/os/float_mode.h"
#include "quern/quern.h"
#include "runtime/capi/model_builder.h"
#include "runtime/engine/engine.h"
#include "runtime/engine/memory.h"
#include "runtime/executor/binding.h"
#include "runtime/executor/program.h"
#include "runtime/executor/scratchpad.h"
#include "runtime/onnx/model.h"

// A handle shares what it stands for with those made from it, so they can go in any order.

struct quern_engine {
  std::shared_ptr<quern::Engine> engine;
  std::shared_ptr<quern::Scratchpad> default_scratchpad;
};

struct quern_buffer {
  std::shared_ptr<quern::Buffer> buffer;
};

struct quern_scratchpad {
  std::shared_ptr<quern::Scratchpad> scratchpad;
};

struct quern_graph {
  quern_graph(quern::Model model, quern::CustomOperators custom);

  const quern::Model model;
  const quern::CustomOperators custom;

  std::vector<quern_port> inputs, optional_inputs, outputs;
  std::deque<std::vector<const char*>> dim_names;

  // Few callers look at nodes, so they are exported on demand.
  mutable std::mutex mutex;
  mutable std::deque<quern::ExportedNode> nodes;
};

struct quern_builder {
  quern::ModelBuilder builder;
  quern::Status status;  // The first failure.
};

struct quern_program {
  std::shared_ptr<quern::Program> program;
  std::shared_ptr<quern::Scratchpad> default_scratchpad;
};

// Returns an error from the calling function if an argument is null.
#define QUERN_REQUIRE(argument)                                         \
  do {                                                                  \
    if ((argument) == nullptr) return ::quern::NullArgument(#argument); \
  } while (false)

namespace quern {

Status NullArgument(const char* name);

// Copies a struct of the caller's version into one of this version.
Status CopyStruct(const void* given, void* copy, size_t size, const char* name);

// A null struct reads as zeros.
template <typename T>
StatusOr<T> ReadStruct(const T* given, const char* name) {
  T copy = {};
  if (given != nullptr) QUERN_TRY(CopyStruct(given, &copy, sizeof(T), name));
  return copy;
}

StatusOr<CallersTensor> ReadTensor(const quern_tensor* tensor);
StatusOr<CustomOperators> ReadOperators(const quern_load_args& args);

// Runs an entry point that makes a handle, which is null after a failure.
template <typename Handle, typename Make>
quern_error* Create(Handle** out, Make make) {
  return Guard([&] {
    if (out == nullptr) return NullArgument("the place for the result");
    *out = nullptr;
    const os::ScopedFloatMode mode;
    QUERN_ASSIGN(*out, StatusOr<Handle*>(make()));
    return OkStatus();
  });
}

}  // namespace quern

#endif  // QUERN_RUNTIME_CAPI_HANDLES_H_
