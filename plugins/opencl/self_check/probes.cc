#include "plugins/opencl/self_check/probes.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/opencl/cache/kernel.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/steps/lower.h"

namespace quern::opencl {
namespace {

// On a queue of its own, since the application's may be waiting for the application.
Status Try(const Context& context, ProgramCache& programs, const Launch& probe) {
  QUERN_ASSIGN(Kernel kernel, BuildKernel(context, programs, probe.kernel));
  QUERN_ASSIGN(const KernelObject object, kernel.NewObject(context.cl()));
  std::vector<int32_t> verdicts(probe.global[0]);
  const size_t bytes = verdicts.size() * sizeof(int32_t);
  QUERN_ASSIGN(const Buffer buffer, context.NewZeros(bytes));
  QUERN_TRY(SetArgument(context.cl(), object.get(), 0, Writes(), buffer.get()));

  QUERN_ASSIGN(Queue queue, context.NewQueue(0));
  QueueStream stream(context, std::move(queue));
  const Dispatch dispatch = {std::move(kernel), probe.GlobalHint(), probe.local};
  QUERN_TRY(dispatch.Enqueue(context.cl(), stream.get(), object.get(), nullptr));
  QUERN_TRY(stream.Read({buffer.get(), 0}, verdicts.data(), bytes));
  QUERN_TRY(stream.Wait());
  if (std::ranges::count(verdicts, 1) == std::ssize(verdicts)) return OkStatus();
  return Error(QUERN_UNSUPPORTED, "the probe's results are wrong");
}

bool Passes(const Context& context, ProgramCache& programs, const Launch& probe,
            std::string_view feature) {
  const Status status = Try(context, programs, probe);
  context.host().Log(QUERN_LOG_INFO, status.ok() ? "using " : "doing without ", feature,
                     status.ok() ? "" : ": ", status.message());
  return status.ok();
}

}  // namespace

Capabilities ProbedCapabilities(const Context& context, ProgramCache& programs) {
  Capabilities can = context.capabilities();
  can.matrix_instructions =
      can.ptx_architecture >= 80 && BuildKernel(context, programs, MatrixProbe()).ok();
  if (can.matrix_instructions && can.ptx_architecture == 90) {  // Later chips have no wgmma.
    can.warpgroup_instructions = Passes(context, programs, WarpgroupProbe(), "wgmma");
  }
  if (can.arm_dot_product) {
    can.arm_dot_product = Passes(context, programs, DotProductProbe(), "Arm's dot product");
  }
  const Settings& settings = context.settings();
  can.half_arithmetic = can.half_arithmetic && !can.matrix_instructions && settings.half_sums &&
                        settings.precision == "f16" &&
                        Passes(context, programs, HalfSumsProbe(), "half sums");
  return can;
}

}  // namespace quern::opencl
