// Drivers do miscompile. Before a device first runs a family of kernels, it solves that family's
// problem from known_answers.h, and one wrong answer bars it from everything.
//
// Building is nearly all that this costs, so the families that no model uses are never checked.
//
// Verdicts are kept with the programs: on disk, and in the file of binaries that an application
// ships. They hold for one device, driver, text of the kernels and set of options.

#ifndef QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_
#define QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_

#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/plan/variants.h"
#include "plugins/opencl/self_check/known_answers.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

class SelfCheck {
 public:
  SelfCheck(const Context& context, ProgramCache& programs);

  // QUERN_UNAVAILABLE if the device is known to have failed. It builds and runs nothing.
  Status KnownVerdict();

  // The same, after whatever checks the steps still need. Threads may call it at once.
  Status VerdictFor(std::span<const BuiltStep> steps, const Target& target);

 private:
  std::string NoteName(std::string_view subject) const;
  Status Check(std::span<const KernelFamily* const> families, const Target& target);

  const Context& context_;
  ProgramCache& programs_;
  const std::string conditions_;  // What a verdict depends on, besides the device and its driver.

  std::mutex mutex_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_SELF_CHECK_SELF_CHECK_H_
