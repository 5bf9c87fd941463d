// Drivers do miscompile. Before a device that has never been seen runs a model, it solves the
// problems of known_answers.h, and one wrong answer bars it.
//
// A GPU gets all of them at once. A driver for the CPU takes a second to build each, and `auto`
// never picks it, so it gets a family's problem when a model first needs that family.
//
// Verdicts are kept with the programs: on disk, and in the file of binaries that an application
// ships. They hold for one device, driver, text of the kernels and set of options.

#ifndef QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_
#define QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_

#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/self_check/known_answers.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

class SelfCheck {
 public:
  SelfCheck(const Context& context, ProgramCache& programs);

  // QUERN_UNAVAILABLE if the device is known to have failed. It builds and runs nothing.
  Status KnownVerdict();

  // The same, after whatever checks the graph still needs. Threads may call it at once.
  Status VerdictFor(const Graph& graph, const Target& target);

 private:
  using Families = std::vector<const KernelFamily*>;

  std::string NoteName(std::string_view subject) const;
  Families Unchecked(absl::FunctionRef<bool(const KernelFamily&)> wanted);
  Status Check(const Families& families, const Target& target);

  const Context& context_;
  ProgramCache& programs_;
  const std::string conditions_;  // What a verdict depends on, besides the device and its driver.

  std::mutex mutex_;
  bool first_ = true;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_
