#ifndef QUERN_PLUGINS_OPENCL_LIBRARY_KERNEL_LIBRARY_H_
#define QUERN_PLUGINS_OPENCL_LIBRARY_KERNEL_LIBRARY_H_

#include <map>
#include <mutex>
#include <span>
#include <string>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/cache/kernel.h"
#include "quern/opencl.h"

namespace quern::opencl {

// The application's own kernels and operators on one engine. Safe to share between threads.
class KernelLibrary {
 public:
  struct Built {
    Kernel kernel;
    std::string source;
  };

  KernelLibrary(const Context& context, ProgramCache& programs)
      : context_(context), programs_(programs) {}

  const Context& context() const { return context_; }
  ProgramCache& programs() const { return programs_; }

  Status SetFolder(std::string folder);
  StatusOr<Built> Build(const quern_opencl_kernel_args& args) const;

  Status Register(const quern_operator& definition, const quern_opencl_kernel_args& kernel,
                  decltype(quern_opencl_operator::launch) launch);
  bool HasOperator(const std::string& op) const;
  // The launch for a node of a registered operator.
  StatusOr<Launch> LaunchFor(const Graph& graph, const Node& node,
                             std::span<const StorageRef> inputs,
                             std::span<const StorageRef> outputs) const;

 private:
  struct Operator {
    KernelSpec spec;
    void* context;
    decltype(quern_opencl_operator::launch) launch;
  };

  // Its source stands alone, whatever becomes of the folder.
  StatusOr<KernelSpec> SpecOf(const quern_opencl_kernel_args& args) const;

  const Context& context_;
  ProgramCache& programs_;

  mutable std::mutex mutex_;
  std::string folder_;
  std::map<std::string, Operator> operators_;  // Never changed once added.
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_LIBRARY_KERNEL_LIBRARY_H_
