// What a plan's steps are, for people: the account behind quern_instance_step.

#ifndef QUERN_RUNTIME_COMPILER_STEPS_H_
#define QUERN_RUNTIME_COMPILER_STEPS_H_

#include <string>
#include <vector>

#include "runtime/compiler/partition.h"

namespace quern {

// As quern_step has it.
struct StepReport {
  std::string ops, implementation, fallback;
  std::vector<std::string> node_names;  // The main node's first.
  double operations = 0, bytes = 0;
};

std::vector<StepReport> ReportSteps(const Partition& part, void* plan);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STEPS_H_
