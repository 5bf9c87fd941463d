// A stage as one instance runs it: the plugins' executions, the copies between the host and the
// device, and the place of each value that passes from one partition to another.

#ifndef QUERN_RUNTIME_EXECUTOR_FRAME_H_
#define QUERN_RUNTIME_EXECUTOR_FRAME_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/backend.h"
#include "base/error.h"
#include "runtime/compiler/stage.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/random_state.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

// Where the blocks of a scratchpad lie for one run.
using ScratchRegions = std::array<std::vector<quern_region>, kSideCount>;

// Between the blocks and the values of a scratchpad. OpenCL's sub-buffers need the larger one.
constexpr size_t ScratchAlignment(Side side) { return side == kHostSide ? 64 : 4096; }

struct RunControl {
  const int32_t* cancelled = nullptr;
  RandomState* random = nullptr;
  std::optional<std::chrono::steady_clock::time_point> profile_start;
};

class Frame {
 public:
  // `sides` has those of the routine's inputs and outputs.
  static StatusOr<std::shared_ptr<Frame>> Create(std::shared_ptr<const Stage> stage,
                                                 std::vector<Side> sides, const Queue& queue);

  const Stage& stage() const { return *stage_; }
  Side side_of(Register index) const { return sides_[index]; }
  const std::vector<size_t>& scratch_blocks(Side side) const { return scratch_blocks_[side]; }

  // Whether a partition reads that input.
  bool Reads(Register index) const;

  // Whether partitions read that input, and only on the side where it does not lie.
  bool ReadsOnlyAcross(Register index) const;

  Status Run(std::span<const TensorRef* const> registers, const ScratchRegions& scratch,
             Queue& queue, const RunControl& control);

  StepTime TimeOf(size_t partition, size_t step) const;

 private:
  class Planner;

  struct Place {
    // What the index counts.
    enum Kind {
      kRegister,
      kConstant,  // The stage's outputs.
      kCounter,   // The stage's random draws.
      kScratch,   // The scratchpad's blocks.
      kPiece,     // The planner's pieces, each of which ends up as a kScratch.
    };

    Kind kind = kRegister;
    Side side = kHostSide;
    size_t index = 0;
    size_t offset = 0;
  };

  struct Transfer {
    Place to, from;
    size_t size;
  };

  struct Launch {
    std::vector<Transfer> transfers;  // What it needs from the other side.
    PluginObject execution = {nullptr, nullptr};
    std::vector<Place> places;  // Inputs, outputs and scratchpad.
    std::vector<quern_region> regions;
    StepTime time;
  };

  std::shared_ptr<const Stage> stage_;
  std::vector<Side> sides_;  // By register.
  std::array<std::vector<size_t>, kSideCount> scratch_blocks_;
  std::vector<uint64_t> counters_;  // By random draw.
  std::vector<Launch> launches_;
  std::vector<Transfer> deliveries_;  // Outputs that are not where they were computed.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_FRAME_H_
