// A routine's static graph for one set of inputs, compiled. Instances share it.

#ifndef QUERN_RUNTIME_COMPILER_STAGE_H_
#define QUERN_RUNTIME_COMPILER_STAGE_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/partition.h"
#include "runtime/compiler/specialise.h"
#include "runtime/compiler/steps.h"
#include "runtime/engine/device.h"

namespace quern {

struct CompiledPartition {
  std::shared_ptr<const Device> device;
  PluginObject plan;
  std::vector<ValueId> inputs, outputs;
  std::vector<size_t> scratchpad;  // The sizes of its blocks.
  std::vector<StepReport> steps;
};

// It keeps no graph, and so no weights but the plugins' own.
struct Stage {
  struct Output {
    ValueId value;
    TensorType type;
    bool is_constant;
    std::vector<std::byte> constant;
  };

  std::vector<size_t> value_bytes;
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;  // Each is a constant, or else computed and listed once.
  std::vector<CompiledPartition> partitions;
  Wiring wiring;
};

// The graph is one that plugins can take.
StatusOr<std::shared_ptr<const Stage>> CompileStage(Specialised specialised,
                                                    const std::shared_ptr<const Device>& target,
                                                    const Fallbacks& fallbacks);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STAGE_H_
