#include "plugins/opencl/cache/kernel.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <tuple>

#include "absl/strings/str_join.h"
#include "plugins/opencl/kernels/sources.h"

namespace quern::opencl {
namespace {

constexpr Range kNoRange = {0, 0, 0};

// A distinct kernel among the launches that are being built.
struct Job {
  const KernelSpec* spec;
  std::string layer;
  std::optional<StatusOr<Kernel>> kernel = {};
};

StatusOr<Dispatch> MakeDispatch(const Capabilities& capabilities, const Launch& launch,
                                const Kernel& kernel) {
  if (launch.arguments.size() != kernel.argument_count) {
    return Error(QUERN_INVALID_ARGUMENT, "the kernel \"", launch.kernel.entry, "\" has ",
                 kernel.argument_count, " parameters, but gets ", launch.arguments.size(),
                 " arguments");
  }
  const Range global = launch.GlobalHint();
  Dispatch dispatch = {kernel, global, launch.local, static_cast<int32_t>(launch.rounds.hint()),
                       launch.rounds != 1};
  // A user's kernel need not guard its ids, unless its launch sets a local range.
  const bool exact = launch.kernel.custom && launch.local == kNoRange;
  if (launch.local == kNoRange) {
    dispatch.local = kernel.DefaultLocalRange(capabilities, global, /*must_divide=*/exact);
  }
  if (!launch.kernel.custom && kernel.required_local == kNoRange) {
    size_t& items = dispatch.local[0];
    while (items > kernel.max_work_group_size) items /= 2;
  }
  if (!kernel.Fits(capabilities, dispatch.local)) {
    return Error(QUERN_UNSUPPORTED, "the kernel \"", launch.kernel.entry,
                 "\" wants work-groups of ", absl::StrJoin(dispatch.local, "x"), " with ",
                 kernel.local_memory_bytes, " bytes of local memory, but the device allows it ",
                 kernel.max_work_group_size, " work-items and ", capabilities.local_memory_bytes,
                 " bytes");
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    dispatch.global[axis] = RoundUp(dispatch.global[axis], dispatch.local[axis]);
  }
  if (exact && dispatch.global != global) {
    return Error(QUERN_INVALID_ARGUMENT, "the kernel \"", launch.kernel.entry,
                 "\" requires work-groups of ", absl::StrJoin(dispatch.local, "x"),
                 ", which do not divide its range of ", absl::StrJoin(global, "x"),
                 ". If it guards its ids, set the launch's local range to have that rounded up");
  }
  return dispatch;
}

void RejectIfTooLarge(const Capabilities& capabilities, Candidate& candidate) {
  const size_t bytes = LargestStorage(candidate.launches);
  if (bytes <= capabilities.max_buffer_bytes) return;
  candidate.launches.clear();
  candidate.dispatches =
      Error(QUERN_UNSUPPORTED, "it needs a buffer of ", bytes,
            " bytes, but the device's largest has ", capabilities.max_buffer_bytes);
}

}  // namespace

StatusOr<Kernel> BuildKernel(const Context& context, ProgramCache& programs, const KernelSpec& spec,
                             const std::string& layer, bool trial) {
  BuildOptions options = spec.options;
  std::string entry = spec.entry;
  if (!layer.empty()) {  // The suffix keeps a layer from being named like a built-in function.
    entry = absl::StrCat(SafeIdentifier(layer), "_", spec.entry);
    options.Define(spec.entry, entry);
  }
  QUERN_ASSIGN(std::string source, ComposeSource(spec));
  StatusOr<Program> program = programs.Get({.name = SafeIdentifier(entry),
                                            .source = std::move(source),
                                            .options = options.ToString(),
                                            .custom = spec.custom,
                                            .trial = trial,
                                            .sm_90a = spec.sm_90a});
  if (!program.ok() && spec.sm_90a) {  // The layer then takes its next variant.
    return Error(QUERN_UNSUPPORTED, program.status().message());
  }
  QUERN_TRY(program.status());
  QUERN_ASSIGN(Kernel kernel, Kernel::Of(context.device(), *std::move(program), std::move(entry)));
  if (spec.sm_90a) {
    // What the driver reports are not the real limits, which the program's compiler has checked:
    // it allows any kernel 48 KB and 256 work-items.
    kernel.local_memory_bytes = 0;
    kernel.max_work_group_size = kernel.required_local[0];
  }
  return kernel;
}

StatusOr<Kernel> Kernel::Of(const Device& device, Program program, std::string entry) {
  const Driver& cl = *device.driver;
  Kernel kernel = {.program = std::move(program), .entry = std::move(entry)};
  QUERN_ASSIGN(const KernelObject object, kernel.NewObject(cl));
  const auto ask = [&]<typename T>(T& answer, cl_kernel_work_group_info what) -> Status {
    QUERN_ASSIGN(answer, Query<T>(cl.clGetKernelWorkGroupInfo, object.get(), device.id, what));
    return OkStatus();
  };
  QUERN_TRY(ask(kernel.max_work_group_size, CL_KERNEL_WORK_GROUP_SIZE));
  QUERN_TRY(ask(kernel.required_local, CL_KERNEL_COMPILE_WORK_GROUP_SIZE));
  QUERN_TRY(ask(kernel.local_memory_bytes, CL_KERNEL_LOCAL_MEM_SIZE));
  QUERN_ASSIGN(kernel.argument_count,
               Query<cl_uint>(cl.clGetKernelInfo, object.get(), CL_KERNEL_NUM_ARGS));
  return kernel;
}

StatusOr<KernelObject> Kernel::NewObject(const Driver& cl) const {
  return Create(cl, absl::StrCat("create the kernel \"", entry, "\""), cl.clCreateKernel,
                program.get(), entry.c_str());
}

bool Kernel::Fits(const Capabilities& capabilities, const Range& local) const {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (local[axis] == 0 || local[axis] > capabilities.max_work_item_sizes[axis]) return false;
  }
  return local[0] * local[1] * local[2] <= max_work_group_size &&
         local_memory_bytes <= capabilities.local_memory_bytes;
}

Range Kernel::DefaultLocalRange(const Capabilities& capabilities, const Range& global,
                                bool must_divide) const {
  if (required_local != kNoRange) return required_local;
  // Two to four of a GPU's warps or wavefronts. The first axis goes first, for whole cache lines.
  constexpr size_t kWorkItems = 128;
  size_t room = std::min(kWorkItems, max_work_group_size);
  Range local = {1, 1, 1};
  for (size_t axis = 0; axis < 3; ++axis) {
    size_t& size = local[axis];
    while (room >= 2 && size < global[axis] && 2 * size <= capabilities.max_work_item_sizes[axis] &&
           (!must_divide || global[axis] % (2 * size) == 0)) {
      size *= 2;
      room /= 2;
    }
  }
  return local;
}

Status Dispatch::Enqueue(const Driver& cl, cl_command_queue queue, cl_kernel object,
                         cl_event* event, int32_t round) const {
  if (counts_rounds) {
    QUERN_TRY(Check(cl.clSetKernelArg(object, 0, sizeof round, &round), "set the round"));
  }
  const cl_int code = cl.clEnqueueNDRangeKernel(queue, object, 3, nullptr, global.data(),
                                                local.data(), 0, nullptr, event);
  return code == CL_SUCCESS ? OkStatus()
                            : Check(code, absl::StrCat("launch \"", kernel.entry, "\""));
}

StatusOr<Interval> IntervalOf(const Driver& cl, cl_event event) {
  Interval interval;
  QUERN_ASSIGN(interval.start_ns,
               Query<cl_ulong>(cl.clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START));
  QUERN_ASSIGN(interval.end_ns,
               Query<cl_ulong>(cl.clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END));
  return interval;
}

Status SetArgument(const Driver& cl, cl_kernel object, size_t index, const Argument& argument,
                   cl_mem buffer) {
  size_t size = sizeof(cl_mem);
  const void* value = &buffer;
  if (const auto* plain = std::get_if<ByValue>(&argument)) {
    size = plain->bytes.size();
    value = plain->bytes.data();
  }
  const cl_int code = cl.clSetKernelArg(object, index, size, value);
  return code == CL_SUCCESS ? OkStatus() : Check(code, absl::StrCat("set argument ", index));
}

Candidate MakeCandidate(const Step& step, size_t variant, std::string layer) {
  Candidate candidate = {std::move(layer), step.launches(variant)};
  std::erase_if(candidate.launches, [](const Launch& launch) {
    return std::ranges::count(launch.global, Extent(0)) > 0;
  });
  return candidate;
}

Status BuildCandidates(const Context& context, ProgramCache& programs,
                       std::span<Candidate* const> candidates, bool trial) {
  using Key = std::tuple<std::string, std::string, std::string, std::string, std::string>;
  std::map<Key, size_t> known;
  std::vector<Job> jobs;
  std::vector<size_t> job_of_launch;
  for (Candidate* candidate : candidates) {
    RejectIfTooLarge(context.capabilities(), *candidate);
    for (const Launch& launch : candidate->launches) {
      const KernelSpec& spec = launch.kernel;
      const auto [job, is_new] = known.try_emplace(
          {spec.file, spec.entry, spec.options.ToString(), spec.splice, candidate->layer},
          jobs.size());
      if (is_new) jobs.push_back({&spec, candidate->layer});
      job_of_launch.push_back(job->second);
    }
  }

  std::atomic<size_t> done = 0;
  const auto build = [&](size_t i) {
    jobs[i].kernel = BuildKernel(context, programs, *jobs[i].spec, jobs[i].layer, trial);
    return context.host().Progress("building kernels", ++done, jobs.size());
  };
  QUERN_TRY(context.ForEach(jobs.size(), build));

  auto job = job_of_launch.begin();
  for (Candidate* candidate : candidates) {
    for (const Launch& launch : candidate->launches) {
      const StatusOr<Kernel>& kernel = *jobs[*job++].kernel;
      StatusOr<Dispatch> dispatch =
          kernel.ok() ? MakeDispatch(context.capabilities(), launch, *kernel) : kernel.status();
      if (!dispatch.ok()) candidate->dispatches = dispatch.status();
      if (kernel.ok() && !launch.kernel.custom &&
          kernel->required_local[0] > kernel->max_work_group_size) {
        candidate->exceeded_group_size = kernel->max_work_group_size;
      }
      if (candidate->dispatches.ok()) candidate->dispatches->push_back(*std::move(dispatch));
    }
  }
  return OkStatus();
}

}  // namespace quern::opencl
