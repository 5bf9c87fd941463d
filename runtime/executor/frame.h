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
#include "base/scratchpad.h"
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

  // For these numbers of a StageKey, which the stage serves. It comes before the first run.
  Status Resize(std::span<const int64_t> numbers);

  const Stage& stage() const { return *stage_; }
  Variables variables() const { return variables_; }
  const TensorType& output_type(size_t index) const { return output_types_[index]; }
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
      kPiece,     // The values that lie in the scratchpad.
    };

    Kind kind = kRegister;
    Side side = kHostSide;
    size_t index = 0;
  };

  struct Transfer {
    Place to, from;
    Extent size;
  };

  struct Launch {
    std::vector<Transfer> transfers;  // What it needs from the other side.
    PluginObject execution = {nullptr, nullptr};
    std::vector<Place> places;  // Inputs and outputs.
    std::vector<quern_region> regions;
    StepTime time;
  };

  // The values of one side that pass from partition to partition.
  struct Pieces {
    ScratchpadRegistry registry;
    Extents sizes;
    ScratchpadRules rules;
    ScratchpadLayout layout;
    size_t first_block = 0, offset = 0;  // Where the layout begins in the scratchpad.
  };

  Status LayOut(Side side);

  std::shared_ptr<const Stage> stage_;
  Symbols::Values variables_ = {};
  std::vector<TensorType> output_types_;
  std::array<Pieces, kSideCount> pieces_;
  std::vector<Side> sides_;  // By register.
  std::array<std::vector<size_t>, kSideCount> scratch_blocks_;
  std::vector<uint64_t> counters_;  // By random draw.
  std::vector<Launch> launches_;
  std::vector<Transfer> deliveries_;  // Outputs that are not where they were computed.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_FRAME_H_
