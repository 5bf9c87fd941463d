// A compiled graph: built kernels in the order of their launches, and where their arguments lie.

#ifndef QUERN_PLUGINS_OPENCL_PLAN_COMPILED_GRAPH_H_
#define QUERN_PLUGINS_OPENCL_PLAN_COMPILED_GRAPH_H_

#include <memory>
#include <string>
#include <vector>

#include "base/backend.h"
#include "plugins/opencl/cache/kernel.h"
#include "plugins/opencl/plan/constants.h"
#include "plugins/opencl/plan/variants.h"

namespace quern::opencl {

struct CompiledGraph {
  // What is left of a Storage once it has been placed.
  struct Slot {
    struct Use {
      size_t command, argument;
    };

    // The most of its `sizes` in a run.
    size_t BytesAt(Variables variables) const;

    Storage::Kind kind;
    size_t bytes;        // By the hints.
    Extents sizes = {};  // Of all that take turns in it, each once.
    int index = 0;       // Of an input, an output or a block.
    std::shared_ptr<const Buffer> constant = {};
    ByValue numbers = {};  // See Storage.
    Status failure = {};   // Of a fault.
    std::vector<Use> uses = {};
  };

  struct Command {
    Dispatch dispatch;                // By the hints.
    std::vector<Argument> arguments;  // Their storage is null; the slots list their uses.
    Extent items, rounds;             // The first of the launch's global range, and its rounds.
    bool is_plain_copy;
    size_t step;
    int wave;  // Ascending. The commands of one wave are independent.
  };

  std::vector<Slot> slots;
  std::vector<Command> commands;
  std::vector<size_t> blocks;  // The scratchpad's sizes. Empty without the memory pool.
  std::vector<StepInfo> steps;
};

// Of the scratchpad's block for a temporary slot of so many bytes.
size_t BlockSize(const Capabilities& capabilities, size_t bytes);

// Orders the launches, uploads the constants and places the temporaries.
StatusOr<CompiledGraph> MakeCompiledGraph(const Context& context, Constants& constants,
                                          const Graph& graph, const std::vector<BuiltStep>& steps);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_PLAN_COMPILED_GRAPH_H_
