// From a kernel's spec to a kernel that can be launched.

#ifndef QUERN_PLUGINS_OPENCL_CACHE_KERNEL_H_
#define QUERN_PLUGINS_OPENCL_CACHE_KERNEL_H_

#include <span>
#include <string>

#include "base/error.h"
#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

using KernelObject = Handle<cl_kernel>;

// An entry point of a built program, and its limits on the device. It has no arguments, which
// belong to each user's own KernelObject, so threads may share it.
struct Kernel {
  static StatusOr<Kernel> Of(const Device& device, Program program, std::string entry);

  StatusOr<KernelObject> NewObject(const Driver& cl) const;

  // Whether it can run in work-groups of this size.
  bool Fits(const Capabilities& capabilities, const Range& local) const;

  // A work-group for `global` in powers of two. Unless `must_divide`, it may overhang.
  Range DefaultLocalRange(const Capabilities& capabilities, const Range& global,
                          bool must_divide) const;

  Program program;
  std::string entry;
  size_t max_work_group_size = 0;
  Range required_local = {0, 0, 0};  // From reqd_work_group_size.
  size_t local_memory_bytes = 0;
  size_t argument_count = 0;
};

// Unless `layer` is empty, the entry point is renamed after it.
StatusOr<Kernel> BuildKernel(const Context& context, ProgramCache& programs, const KernelSpec& spec,
                             const std::string& layer = "", bool trial = false);

// A kernel and the ranges that it runs over.
struct Dispatch {
  // One of its rounds.
  Status Enqueue(const Driver& cl, cl_command_queue queue, cl_kernel object, cl_event* event,
                 int32_t round = 0) const;

  Kernel kernel;
  Range global = {1, 1, 1};
  Range local = {1, 1, 1};
  int32_t rounds = 1;          // See Launch.
  bool counts_rounds = false;  // Whether they are, or in some run may be, more than one.
};

// When a finished command of a profiling queue ran, by the device's clock.
struct Interval {
  cl_ulong start_ns = 0, end_ns = 0;
};
StatusOr<Interval> IntervalOf(const Driver& cl, cl_event event);

// Sets an argument of any kind; `buffer` is used if it is storage.
Status SetArgument(const Driver& cl, cl_kernel object, size_t index, const Argument& argument,
                   cl_mem buffer);

// A variant of a step, on its way to being built.
struct Candidate {
  std::string layer;  // If not empty, its kernels are named after this.
  std::vector<Launch> launches;
  // One for each launch. QUERN_UNSUPPORTED if it is too much for the device.
  StatusOr<std::vector<Dispatch>> dispatches = std::vector<Dispatch>();
  // If one of our kernels requires larger work-groups than the driver allows it, that limit.
  size_t exceeded_group_size = 0;
};

// Leaves out the launches that have nothing to do.
Candidate MakeCandidate(const Step& step, size_t variant, std::string layer);

// Builds the candidates' programs on the engine's threads, and fills in their dispatches. It fails
// only when cancelled or out of memory.
Status BuildCandidates(const Context& context, ProgramCache& programs,
                       std::span<Candidate* const> candidates, bool trial);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_KERNEL_H_
