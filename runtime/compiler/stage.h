// A routine's graph for the inputs of one domain, compiled. Instances share it.

#ifndef QUERN_RUNTIME_COMPILER_STAGE_H_
#define QUERN_RUNTIME_COMPILER_STAGE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/domain.h"
#include "runtime/compiler/partition.h"
#include "runtime/compiler/specialise.h"
#include "runtime/compiler/steps.h"
#include "runtime/engine/device.h"

namespace quern {

struct CompiledPartition {
  std::shared_ptr<const Device> device;
  PluginObject plan;
  std::vector<ValueId> inputs, outputs;
  bool varies;                     // Whether its graph had extents that vary.
  std::vector<size_t> scratchpad;  // The sizes of its blocks, if not.
  std::vector<StepReport> steps;
};

// It keeps no graph, and so no weights but the plugins' own.
struct Stage {
  struct Output {
    ValueId value;
    ValueType type;
    bool is_constant;
    std::vector<std::byte> constant;
  };

  explicit Stage(Domain domain);

  // Whether the domain and all plans admit these numbers. If so, `values` are their variables.
  bool Serves(std::span<const int64_t> numbers, Symbols::Values& values) const;

  // Null if all plans take these variables, and else the name of a node that does not.
  const char* CheckPlans(const Symbols::Values& values) const;

  const int64_t serial;  // A later stage has a higher one.
  Domain domain;

  // The ids and sizes of the constants that the plans were given.
  std::vector<std::pair<uint64_t, size_t>> constants;

  // The program has let it go to save memory, and so should whoever else keeps it for later.
  mutable std::atomic<bool> is_dropped = false;

  Extents value_bytes;
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;  // Each is a constant, or else computed and listed once.
  std::vector<CompiledPartition> partitions;
  Wiring wiring;
};

// Fills the stage in. The graph is one that plugins can take.
Status CompileStage(Specialised specialised, const std::shared_ptr<const Device>& target,
                    const Fallbacks& fallbacks, Stage& stage);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_STAGE_H_
