#include "runtime/executor/frame.h"

#include <algorithm>
#include <utility>

#include "base/scratchpad.h"

namespace quern {
namespace {

// What any OpenCL device can allocate at once. Only a larger value gets a larger block.
constexpr size_t kSafeDeviceBlock = size_t{128} << 20;

// On a device, values get a whole buffer each, unless sharing could spare more than so many. Values
// at offsets need sub-buffers that overlap, on which drivers are slow or crash.
constexpr size_t kMostWholeBuffers = 16;

double MicrosecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

// Walks the partitions in order, and gives each value a home on each side that needs it.
class Frame::Planner {
 public:
  explicit Planner(Frame& frame)
      : frame_(frame),
        stage_(*frame.stage_),
        homes_(stage_.value_bytes.size()),
        destinations_(stage_.value_bytes.size(), kNoRegister),
        first_local_(frame.sides_.size()) {}

  void Plan(bool pool) {
    const Wiring& wiring = stage_.wiring;
    frame_.sides_.resize(first_local_ + wiring.local_count, kHostSide);
    for (size_t i = 0; i < wiring.inputs.size(); ++i) {
      homes_[stage_.inputs[i]][frame_.sides_[wiring.inputs[i]]] = InRegister(wiring.inputs[i]);
    }
    frame_.counters_.resize(wiring.draws.size());
    for (size_t i = 0; i < wiring.draws.size(); ++i) {
      homes_[stage_.inputs[wiring.inputs.size() + i]][kHostSide] = {Place::kCounter, kHostSide, i};
    }
    for (size_t i = 0; i < stage_.outputs.size(); ++i) {
      destinations_[stage_.outputs[i].value] = wiring.outputs[i];
    }
    for (const CompiledPartition& partition : stage_.partitions) PlanLaunch(partition);
    for (size_t i = 0; i < stage_.outputs.size(); ++i) {
      const Stage::Output& output = stage_.outputs[i];
      const Place destination = InRegister(wiring.outputs[i]);
      if (output.is_constant) {
        frame_.deliveries_.push_back(
            {destination, {Place::kConstant, kHostSide, i}, output.constant.size()});
      } else {
        Bring(output.value, destination.side, frame_.deliveries_);
      }
    }
    size_t at_once = 0;  // A partition's values cannot share.
    for (const Launch& launch : frame_.launches_) at_once = std::max(at_once, launch.places.size());
    for (const Side side : {kHostSide, kDeviceSide}) {
      Pieces& pieces = frame_.pieces_[side];
      pieces.rules = {
          .alignment = ScratchAlignment(side),
          .pool = pool && (side == kHostSide || pieces.sizes.size() > at_once + kMostWholeBuffers)};
    }
  }

 private:
  Place InRegister(Register index) const {
    return {Place::kRegister, frame_.sides_[index], static_cast<size_t>(index)};
  }

  void PlanLaunch(const CompiledPartition& partition) {
    const Side side = SideOf(*partition.device);
    Launch launch;
    for (const ValueId input : partition.inputs) {
      launch.places.push_back(Bring(input, side, launch.transfers));
    }
    for (const ValueId output : partition.outputs) {
      // A local stays where it is computed.
      if (destinations_[output] >= first_local_) frame_.sides_[destinations_[output]] = side;
      launch.places.push_back(Home(output, side));
    }
    launch.regions.resize(launch.places.size());
    frame_.launches_.push_back(std::move(launch));
  }

  Place Home(ValueId value, Side side) {
    const int step = frame_.launches_.size();
    std::optional<Place>& home = homes_[value][side];
    if (!home) {
      const Register destination = destinations_[value];
      if (destination != kNoRegister && frame_.sides_[destination] == side) {
        home = InRegister(destination);
      } else {
        Pieces& pieces = frame_.pieces_[side];
        home = Place{Place::kPiece, side, pieces.sizes.size()};
        pieces.registry.Book("", 0, step);
        pieces.sizes.push_back(stage_.value_bytes[value]);
      }
    }
    if (home->kind == Place::kPiece) frame_.pieces_[side].registry.Use(home->index, step);
    return *home;
  }

  Place Bring(ValueId value, Side side, std::vector<Transfer>& transfers) {
    if (!homes_[value][side]) {
      const Place from = Home(value, side == kHostSide ? kDeviceSide : kHostSide);
      transfers.push_back({Home(value, side), from, stage_.value_bytes[value]});
    }
    return Home(value, side);
  }

  Frame& frame_;
  const Stage& stage_;
  std::vector<std::array<std::optional<Place>, kSideCount>> homes_;  // By value.
  std::vector<Register> destinations_;                               // By value.
  const Register first_local_;
};

StatusOr<std::shared_ptr<Frame>> Frame::Create(std::shared_ptr<const Stage> stage,
                                               std::vector<Side> sides, const Queue& queue) {
  auto frame = std::make_shared<Frame>();
  frame->stage_ = std::move(stage);
  frame->sides_ = std::move(sides);
  Planner(*frame).Plan(queue.device()->host().BoolOption("memory_pool"));
  for (const Stage::Output& output : frame->stage_->outputs) {
    frame->output_types_.push_back(output.type.hint());
  }
  for (size_t i = 0; i < frame->launches_.size(); ++i) {
    const CompiledPartition& partition = frame->stage_->partitions[i];
    const Plugin& plugin = partition.device->plugin();
    void* stream = plugin.on_host() ? nullptr : queue.stream();
    void* execution = nullptr;
    QUERN_TRY(FromError(plugin.create_execution(partition.plan.get(), stream, &execution)));
    frame->launches_[i].execution = PluginObject(execution, plugin.release_execution);
  }
  return frame;
}

Status Frame::Resize(std::span<const int64_t> numbers) {
  stage_->domain.Check(numbers, variables_);
  for (size_t i = 0; i < output_types_.size(); ++i) {
    std::ranges::transform(stage_->outputs[i].type.shape, output_types_[i].shape.begin(),
                           [&](Extent extent) { return extent.At(variables_); });
  }

  // The plans of one side run in turn, and share their blocks.
  for (std::vector<size_t>& blocks : scratch_blocks_) blocks.clear();
  for (size_t i = 0; i < launches_.size(); ++i) {
    const CompiledPartition& partition = stage_->partitions[i];
    Launch& launch = launches_[i];
    const size_t* sizes = partition.scratchpad.data();
    size_t count = partition.scratchpad.size();
    if (partition.varies) {
      QUERN_TRY(FromError(partition.device->plugin().resize(
          partition.plan.get(), launch.execution.get(), variables_.data(), &sizes, &count)));
    }
    std::vector<size_t>& blocks = scratch_blocks_[SideOf(*partition.device)];
    blocks.resize(std::max(blocks.size(), count));
    std::transform(sizes, sizes + count, blocks.begin(), blocks.begin(), std::ranges::max);
  }
  QUERN_TRY(LayOut(kHostSide));
  return LayOut(kDeviceSide);
}

// The plans' blocks come first. On the host the values join the first of those, so that a
// scratchpad is one allocation, as large as its largest user needs.
Status Frame::LayOut(Side side) {
  Pieces& pieces = pieces_[side];
  ScratchpadRules& rules = pieces.rules;
  const auto size_of = [&](PieceId piece) -> size_t { return pieces.sizes[piece].At(variables_); };
  if (side == kDeviceSide) {
    rules.max_block_size = kSafeDeviceBlock;
    for (PieceId piece = 0; piece < std::ssize(pieces.sizes); ++piece) {
      const size_t had = pieces.layout.places.empty() ? 0 : pieces.layout.places[piece].size;
      const size_t needs = RoundUp(size_of(piece), rules.alignment);
      rules.max_block_size = std::max({rules.max_block_size, had, needs});
    }
  }
  QUERN_TRY(pieces.registry.Refit(rules, size_of, pieces.layout));

  std::vector<size_t>& blocks = scratch_blocks_[side];
  const std::vector<size_t>& own = pieces.layout.blocks;
  if (rules.pool && side == kHostSide && !blocks.empty() && !own.empty()) {
    pieces.first_block = 0;
    pieces.offset = RoundUp(blocks[0], rules.alignment);
    blocks[0] = pieces.offset + own[0];
  } else {
    pieces.first_block = blocks.size();
    pieces.offset = 0;
    blocks.insert(blocks.end(), own.begin(), own.end());
  }
  return OkStatus();
}

bool Frame::Reads(Register index) const {
  const std::vector<Register>& inputs = stage_->wiring.inputs;
  const auto input = std::ranges::find(inputs, index);
  return input != inputs.end() &&
         std::ranges::any_of(stage_->partitions, [&](const CompiledPartition& partition) {
           return std::ranges::count(partition.inputs, stage_->inputs[input - inputs.begin()]) != 0;
         });
}

bool Frame::ReadsOnlyAcross(Register index) const {
  const auto is_input = [&](const Place& place) {
    return place.kind == Place::kRegister && std::cmp_equal(place.index, index);
  };
  bool crosses = false;
  for (const Launch& launch : launches_) {
    if (std::ranges::any_of(launch.places, is_input)) return false;
    crosses |= std::ranges::any_of(launch.transfers, is_input, &Transfer::from);
  }
  return crosses;
}

Status Frame::Run(std::span<const TensorRef* const> registers, const ScratchRegions& scratch,
                  Queue& queue, const RunControl& control) {
  const auto locate = [&](const Place& place) -> quern_region {
    if (place.kind == Place::kRegister) return registers[place.index]->region;
    if (place.kind == Place::kCounter) return {&counters_[place.index], 0};
    if (place.kind == Place::kConstant) {
      return {const_cast<std::byte*>(stage_->outputs[place.index].constant.data()), 0};
    }
    const Pieces& pieces = pieces_[place.side];
    const ScratchpadLayout::Place& piece = pieces.layout.places[place.index];
    const quern_region block = scratch[place.side][pieces.first_block + piece.block];
    return {block.memory, block.offset + pieces.offset + piece.offset};
  };
  const auto transfer = [&](const std::vector<Transfer>& transfers) {
    for (const auto& [to, from, size] : transfers) {
      QUERN_TRY(queue.Copy(to.side, locate(to), from.side, locate(from), size.At(variables_)));
    }
    return OkStatus();
  };

  if (!counters_.empty()) QUERN_TRY(queue.Drain());  // The device may have yet to copy the last.
  for (size_t i = 0; i < counters_.size(); ++i) {
    counters_[i] = control.random->Advance(stage_->wiring.draws[i], variables_);
  }
  for (size_t i = 0; i < launches_.size(); ++i) {
    Launch& launch = launches_[i];
    const CompiledPartition& partition = stage_->partitions[i];
    std::ranges::transform(launch.places, launch.regions.begin(), locate);
    const quern_region* outputs = launch.regions.data() + partition.inputs.size();
    const quern_run_args args = {.struct_size = sizeof(quern_run_args),
                                 .inputs = launch.regions.data(),
                                 .outputs = outputs,
                                 .scratchpad = scratch[SideOf(*partition.device)].data(),
                                 .flags = queue.real_time() ? uint32_t{QUERN_RUN_INLINE} : 0,
                                 .cancelled = control.cancelled};
    if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");

    QUERN_TRY(transfer(launch.transfers));
    if (partition.device->on_host()) {
      QUERN_TRY(queue.Drain());
    } else {
      queue.MarkBusy();
    }
    if (control.profile_start) launch.time.start_us = MicrosecondsSince(*control.profile_start);
    QUERN_TRY(FromError(partition.device->plugin().run(launch.execution.get(), &args)));
    if (control.profile_start) {
      launch.time.duration_us = MicrosecondsSince(*control.profile_start) - launch.time.start_us;
    }
  }
  return transfer(deliveries_);
}

StepTime Frame::TimeOf(size_t partition, size_t step) const {
  const Launch& launch = launches_[partition];
  const Plugin& plugin = stage_->partitions[partition].device->plugin();
  StepTime time;
  if (plugin.step_time != nullptr) {
    plugin.step_time(launch.execution.get(), step, &time.start_us, &time.duration_us);
  } else if (step == 0) {
    time.duration_us = launch.time.duration_us;
  }
  time.start_us += launch.time.start_us;
  return time;
}

}  // namespace quern
