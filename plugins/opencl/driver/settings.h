#ifndef QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_

#include <string>

#include "base/host.h"
#include "plugins/opencl/options.h"

namespace quern::opencl {

// The engine's options, read once. docs/opencl.md says what each does.
struct Settings {
  explicit Settings(Host host) : Settings(host, Options(host)) {}
  Settings(Host host, Options options)
      : cache_dir(options.Bool("disk_cache") ? options.Text("cache_dir") : ""),
        compiler_options(options.Text("compiler_options")),
        dump_custom_programs(options.Text("dump_custom_programs")),
        dump_sources(options.Text("dump_sources")),
        kernel_dir(options.Text("kernel_dir")),
        precision(options.Text("precision")),
        priority(options.Text("priority")),
        single_kernel(options.Text("single_kernel")),
        throttle(options.Text("throttle")),
        tuning_cache(options.Text("tuning_cache")),
        disk_cache_limit(options.Int("disk_cache_limit")),
        half_sums(options.Bool("half_sums")),
        hints_are_optional(host.Option("target") == "auto"),
        meaningful_kernel_names(options.Bool("meaningful_kernel_names")),
        memory_pool(options.Bool("memory_pool")),
        parallel_branches(options.Bool("parallel_branches")),
        profile(options.Bool("profile")),
        self_check(options.Bool("self_check")),
        tune(options.Bool("tune")),
        winograd(options.Bool("winograd")) {}

  std::string cache_dir;  // Empty if there is to be no disk cache.
  std::string compiler_options, dump_custom_programs, dump_sources, kernel_dir, precision, priority,
      single_kernel, throttle, tuning_cache;
  int64_t disk_cache_limit;
  bool half_sums, hints_are_optional, meaningful_kernel_names, memory_pool, parallel_branches,
      profile, self_check, tune, winograd;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_SETTINGS_H_
