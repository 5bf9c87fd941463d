#ifndef QUERN_PLUGINS_OPENCL_TUNING_TUNER_H_
#define QUERN_PLUGINS_OPENCL_TUNING_TUNER_H_

#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/plan/constants.h"
#include "plugins/opencl/tuning/tuning_file.h"

namespace quern::opencl {

// Knows the best variants for an engine's device: from the tuning cache and, with the option
// "tune", by trying them.
class Tuner {
 public:
  Tuner(const Context& context, ProgramCache& programs, Constants& constants);

  // Reads the tuning cache. One that cannot be used is a warning, unless it is to be written.
  Status Load();

  // The winners for those of the steps that have one. With "tune", it first finds and records the
  // missing ones.
  StatusOr<Winners> WinnersFor(const std::vector<Step>& steps);

 private:
  Status Tune(const std::vector<const Step*>& steps, Winners& found);

  const Context& context_;
  ProgramCache& programs_;
  Constants& constants_;
  const std::string device_key_;

  std::mutex mutex_;  // Also keeps two searches from spoiling each other's times.
  Winners winners_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_TUNING_TUNER_H_
