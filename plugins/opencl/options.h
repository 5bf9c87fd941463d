// The options of the target `opencl`. Only data, since the runtime links it too.

#ifndef QUERN_PLUGINS_OPENCL_OPTIONS_H_
#define QUERN_PLUGINS_OPENCL_OPTIONS_H_

#include <array>

#include "base/option.h"

namespace quern::opencl {

inline constexpr char kQueueHints[] = "disabled|low|medium|high";

inline constexpr std::array kOwnOptions = {
    Option(Elsewhere::kRefused, "precision", QUERN_OPTION_CHOICE, "f32",
           "What products may be rounded to; sums stay in float32", "f32|tf32|bf16|f16"),
    Option(Elsewhere::kIgnored, "half_sums", QUERN_OPTION_BOOL, "false",
           "At precision f16, let a GPU without tensor cores add every 8 products in halves"),
    Option(Elsewhere::kRefused, "dump_custom_programs", QUERN_OPTION_PATH, "",
           "A folder to write the application's kernels into, as they were compiled"),
    Option(Elsewhere::kRefused, "compiler_options", QUERN_OPTION_TEXT, "",
           "Options for every build of a kernel"),
    Option(Elsewhere::kRefused, "priority", QUERN_OPTION_CHOICE, "disabled",
           "The queues' priority, through cl_khr_priority_hints", kQueueHints),
    Option(Elsewhere::kRefused, "throttle", QUERN_OPTION_CHOICE, "disabled",
           "The queues' share of power, through cl_khr_throttle_hints", kQueueHints),
    Option(Elsewhere::kIgnored, "cache_dir", QUERN_OPTION_PATH, "",
           "Where built kernels are kept; by default quern among the user's caches"),
    Option(Elsewhere::kIgnored, "tuning_cache", QUERN_OPTION_PATH, "",
           "The file of tuned kernel variants; by default cache.json in the cache folder"),
    Option(Elsewhere::kIgnored, "disk_cache", QUERN_OPTION_BOOL, "true",
           "Keep built kernels in the cache folder"),
    Option(Elsewhere::kIgnored, "disk_cache_limit", QUERN_OPTION_INTEGER, "268435456",
           "The most bytes of built kernels to keep"),
    Option(Elsewhere::kRefused, "tune", QUERN_OPTION_BOOL, "false",
           "Time each layer's kernel variants while compiling, and record the winners"),
    Option(Elsewhere::kRefused, "meaningful_kernel_names", QUERN_OPTION_BOOL, "false",
           "Name kernels after their layers, for a vendor's profiler"),
    Option(Elsewhere::kRefused, "parallel_branches", QUERN_OPTION_BOOL, "false",
           "Let independent branches of a graph overlap"),
    Option(Elsewhere::kRefused, "kernel_dir", QUERN_OPTION_PATH, "",
           "A folder of kernel sources, searched before the embedded ones"),
    Option(Elsewhere::kIgnored, "self_check", QUERN_OPTION_BOOL, "true",
           "Test a new OpenCL device on known answers, and refuse it if it errs"),
    Option(Elsewhere::kRefused, "opencl.context", kPointerOption, "", "The caller's cl_context"),
    Option(Elsewhere::kRefused, "opencl.device", kPointerOption, "", "The caller's cl_device_id"),
    Option(Elsewhere::kRefused, "opencl.queue", kPointerOption, "",
           "The caller's cl_command_queue"),
};

inline constexpr std::array kOptions = JoinOptions(kSharedOptions, kOwnOptions);
using Options = OptionReader<kOptions>;

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_OPTIONS_H_
