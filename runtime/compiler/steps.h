// What a plan's steps are, for people: the account behind quern_instance_step.

#ifndef QUERN_RUNTIME_COMPILER_STEPS_H_
#define QUERN_RUNTIME_COMPILER_STEPS_H_

#include <string>
#include <utility>
#include <vector>

#include "runtime/compiler/partition.h"

namespace quern {

// As quern_step has it.
struct StepReport {
  std::string ops, implementation, fallback;
  std::vector<std::string> node_names;  // The main node's first.

  double OperationsAt(Variables variables) const;
  double BytesAt(Variables variables) const;

  std::vector<std::pair<Extent, Extent>> operations;  // Each node's results, and those for each.
  Extents bytes;                                      // Of each value that enters or leaves.
};

std::vector<StepReport> ReportSteps(const Partition& part, void* plan);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STEPS_H_
