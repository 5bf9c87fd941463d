// What a session's options mean for the provider and its engine.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_SETTINGS_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_SETTINGS_H_

#include <set>
#include <string>

#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

inline constexpr char kProviderName[] = "QuernExecutionProvider";

// quern's own threads start a job some microseconds sooner than ONNX Runtime's, which is several
// percent of a small network. But two pools that take turns fight for the cores, since both spin.
enum class Threads {
  kOwn,           // The provider's option "threads" asks for them.
  kOwnIfAlone,    // The session gives at most a count, which they can obey.
  kSessionsOnly,  // It says more about its threads, or shares the environment's.
};

struct Settings {
  // Throws if an option is unknown or its value is wrong.
  explicit Settings(const OrtSessionOptions& session);

  Options engine;
  Threads threads = Threads::kOwnIfAlone;
  std::set<std::string> excluded_ops;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_SETTINGS_H_
