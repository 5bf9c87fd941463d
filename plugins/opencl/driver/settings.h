#ifndef QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_

#include <string>

#include "base/host.h"

namespace quern::opencl {

// The engine's options, read once. docs/opencl.md says what each does.
struct Settings {
  static constexpr const char* kOptions[] = {"cache_dir",
                                             "compiler_options",
                                             "disk_cache",
                                             "disk_cache_limit",
                                             "dump_custom_programs",
                                             "dump_sources",
                                             "kernel_dir",
                                             "meaningful_kernel_names",
                                             "memory_pool",
                                             "opencl.context",
                                             "opencl.device",
                                             "opencl.queue",
                                             "parallel_branches",
                                             "precision",
                                             "priority",
                                             "profile",
                                             "single_kernel",
                                             "throttle",
                                             "tune",
                                             "tuning_cache",
                                             "winograd",
                                             nullptr};

  explicit Settings(Host host)
      : cache_dir(host.BoolOption("disk_cache") ? host.Option("cache_dir") : ""),
        compiler_options(host.Option("compiler_options")),
        dump_custom_programs(host.Option("dump_custom_programs")),
        dump_sources(host.Option("dump_sources")),
        kernel_dir(host.Option("kernel_dir")),
        precision(host.Option("precision")),
        priority(host.Option("priority")),
        single_kernel(host.Option("single_kernel")),
        throttle(host.Option("throttle")),
        tuning_cache(host.Option("tuning_cache")),
        disk_cache_limit(host.IntOption("disk_cache_limit")),
        hints_are_wishes(host.Option("target") == "auto"),
        meaningful_kernel_names(host.BoolOption("meaningful_kernel_names")),
        memory_pool(host.BoolOption("memory_pool")),
        parallel_branches(host.BoolOption("parallel_branches")),
        profile(host.BoolOption("profile")),
        tune(host.BoolOption("tune")),
        winograd(host.BoolOption("winograd")) {}

  std::string cache_dir;  // Empty if there is to be no disk cache.
  std::string compiler_options, dump_custom_programs, dump_sources, kernel_dir, precision, priority,
      single_kernel, throttle, tuning_cache;
  int64_t disk_cache_limit;
  bool hints_are_wishes, meaningful_kernel_names, memory_pool, parallel_branches, profile, tune,
      winograd;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_
