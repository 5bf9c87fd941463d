// What is fuzzed: each parser that the project wrote. A target may refuse its input with an error.
// Anything else that goes wrong ends the process.

#ifndef QUERN_TESTING_FUZZ_TARGETS_H_
#define QUERN_TESTING_FUZZ_TARGETS_H_

#include <string>
#include <string_view>
#include <vector>

namespace quern::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  bool (*accepts)(std::string_view input);
  Seeds (*make_seeds)();
  bool is_protobuf = false;
};

Target OnnxTarget();  // From loading through to a run.
Target ArraysTarget();
Target OrientationTarget();
Target OptionsTarget();
Target TuningTarget();
Target BinariesTarget();

inline std::vector<Target> AllTargets() {
  return {OnnxTarget(),    ArraysTarget(), OrientationTarget(),
          OptionsTarget(), TuningTarget(), BinariesTarget()};
}

}  // namespace quern::fuzz

#endif  // QUERN_TESTING_FUZZ_TARGETS_H_
