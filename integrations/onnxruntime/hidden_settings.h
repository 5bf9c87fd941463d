// The settings that ONNX Runtime's interface can set but not read back.
//
// A field is found in its opaque struct by setting it on a spare one and seeing which bytes change.
// So no release's layout is assumed, and one that keeps it elsewhere gives nothing, not junk.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_HIDDEN_SETTINGS_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_HIDDEN_SETTINGS_H_

#include <optional>
#include <string>
#include <unordered_map>

#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

// What SetIntraOpNumThreads was given, where 0 is the default. Nothing if the session has no
// threads of its own, but uses the environment's.
std::optional<int> IntraOpThreads(const OrtSessionOptions& options);

// The flag that RunOptionsSetTerminate sets, from any thread. Null if it was not found.
const bool* TerminateFlag(const OrtRunOptions& options);

// The initializers that AddInitializer has replaced. A provider is shown only their old values.
class AddedInitializers {
 public:
  explicit AddedInitializers(const OrtSessionOptions& options);

  bool Contains(const std::string& name);

 private:
  Ort::SessionOptions copy_;  // It refuses a name that it has already.
  Ort::Value filler_;
  std::unordered_map<std::string, bool> answers_;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_HIDDEN_SETTINGS_H_
