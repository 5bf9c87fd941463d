// LSTM, GRU and RNN. For each block of time steps, one product makes the input's share of the gates
// in both directions, and kernels/recurrent.cl then walks through the steps.
//
// The numbers of steps and sequences are arguments of the kernels, and no part of their source.
// They may vary while the number of blocks serves. The work is divided by their hints.

#include <algorithm>
#include <bit>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/common/recurrence.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// One work-group reads so many weights in the time that another launch takes: 6 us on an H100.
constexpr int64_t kBytesWorthALaunch = 256 << 10;

// Work-items in a group. More gain nothing on an H100.
constexpr int64_t kMostItems = 256;

// The shares of a block take up to so much memory. Their product is then far longer than a launch.
constexpr int64_t kMostShareBytes = 16 << 20;

// What one launch asks of a compute unit at most, lest a watchdog take the device for hung. A slow
// GPU does either in under 0.1 s.
constexpr int64_t kMostMultiplyAdds = 1 << 27, kMostPhases = 2048;

// As in kernels/recurrent.cl.
constexpr int64_t kStateArrays = 4;
struct Walk {
  Int steps, batch, hidden;
  Int directions, reverse;
  Divisor blocks, slices, units, vectors;
  Int parts, part_terms;
  Int first_shared, shared_steps;
  Int first_phase, end_phase, phases_in_round;
};

// Of a layer among work-groups, and of a group's products among its work-items.
struct Division {
  int64_t items;         // In a work-group.
  int64_t sums;          // That its local memory holds for each sequence.
  int64_t rows, blocks;  // The sequences of a job, and the jobs of a direction.
  int64_t units, slices;
  int64_t parts;
};

int64_t PhasesInStep(const Recurrence& layer) { return layer.cell == Recurrence::kGru ? 2 : 1; }
int64_t GatesInPhase(const Recurrence& layer) {
  return layer.cell == Recurrence::kGru ? 2 : layer.gates();
}

// Where work-items are loops on a CPU, one does a group's work best, and needs no barriers.
int64_t ItemsInGroup(const Capabilities& device) {
  if (!device.gpu) return 1;
  return std::bit_floor(
      std::min<size_t>({device.max_work_group_size, device.max_work_item_sizes[0], kMostItems}));
}

// Small weights stay in cache while one work-group goes through many steps. Large ones are sliced,
// so that all compute units read them, at the price of a launch for each phase. Sequences share a
// group, and so its reading of the weights, unless that would leave compute units idle.
Division Divide(const Recurrence& layer, const Capabilities& device) {
  constexpr int64_t kGroupsOnAUnit = 2;  // One computes while the other waits for memory.
  constexpr int64_t kMostRows = 8;       // Each takes four of a work-item's registers.
  constexpr int64_t kFewestUnits = 8;    // Their weights fill a cache sector.
  constexpr int64_t kMostParts = 32;     // One work-item adds them up.
  const int64_t hidden = layer.hidden_size, gates = GatesInPhase(layer);
  const int64_t compute_units = device.compute_units;
  const bool small =
      4 * layer.gates() * hidden * hidden <= PhasesInStep(layer) * kBytesWorthALaunch;

  // Drivers keep some local memory for themselves.
  const auto floats = static_cast<int64_t>(std::bit_floor(device.local_memory_bytes - 1) / 4);
  Division division = {};
  division.items = ItemsInGroup(device);
  division.sums = std::min(floats, 4 * kMostItems);
  const int64_t rows = small ? layer.directions * layer.batch / compute_units : layer.batch;
  division.rows = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(rows, 1, std::min(kMostRows, floats / division.sums))));
  division.blocks = DivideUp(layer.batch, division.rows);

  const int64_t most_parts = std::min(kMostParts, division.sums / (4 * gates));
  const int64_t least_parts = std::min(DivideUp(hidden, kLongestSerialSum), most_parts);
  const int64_t most_units = division.sums / (gates * least_parts) / 4 * 4;
  const int64_t wanted =
      small ? 1 : DivideUp(kGroupsOnAUnit * compute_units, layer.directions * division.blocks);
  const int64_t slices = std::max(wanted, DivideUp(hidden, most_units));
  division.units = std::min(RoundUp(DivideUp(hidden, slices), kFewestUnits), most_units);
  division.slices = DivideUp(hidden, division.units);

  const int64_t busy = std::min(4 * division.items, division.sums) / (gates * division.units);
  division.parts = std::clamp(busy, least_parts, most_parts);
  return division;
}

int64_t PhasesInRound(const Recurrence& layer, const Division& division,
                      const Capabilities& device) {
  if (division.slices > 1) return 1;
  const int64_t turns = DivideUp(layer.directions * division.blocks, device.compute_units);
  const int64_t work = turns * division.rows * layer.gates() * division.units * layer.hidden_size;
  return std::clamp<int64_t>(kMostMultiplyAdds / work, 1, kMostPhases);
}

// Blocks are all of one length, so that their products have the same variants. Where extents vary,
// their number is a power of two, and so serves sequences up to twice as long.
Extent StepsInBlock(const Recurrence& layer, Extent steps, Extent batch,
                    const Capabilities& device) {
  const int64_t columns = std::max(layer.gates() * layer.hidden_size, RoundUp(layer.input_size, 8));
  const int64_t bytes = std::min<int64_t>(kMostShareBytes, device.max_buffer_bytes);
  const Extent step_bytes = 4 * layer.directions * columns * batch;
  const int64_t fewest = DivideUp(layer.steps, std::max<int64_t>(bytes / step_bytes.hint(), 1));
  const bool varies = steps.varies() || batch.varies();
  const Extent length = DivideUp(steps, varies ? std::bit_ceil<uint64_t>(fewest) : fewest);
  // Only a block of one step may be too large. Comparing keeps other extents from making one so.
  return length * step_bytes <= bytes ? length : Extent(1);
}

// [D][G * H][H] -> [D * G][H][H, in fours], each gate's matrix transposed.
Tensor RecurrentWeights(const Target& target, const Tensor& r, Launches& launches) {
  const int64_t hidden = r.columns(), matrices = r.rows() / hidden;
  const Tensor transposed = r.Reshaped({matrices, hidden, hidden})->Swapped(1, 2);
  if (!r.constant) return InChunks(target, transposed, Type::kFloat32, launches);
  return PackWeights(*transposed.Reshaped({matrices, hidden, 1, hidden}), RoundUp(hidden, 4),
                     Type::kFloat32);
}

class RecurrentLowerer {
 public:
  explicit RecurrentLowerer(const Layer& layer)
      : layer_(layer),
        recurrence_(ExampleOfRecurrence(layer.graph, *layer.anchor)),
        steps_(layer.inputs[Recurrence::kX].shape[0]),
        batch_(layer.inputs[Recurrence::kX].shape[1]),
        division_(Divide(recurrence_, layer.target.capabilities)),
        block_steps_(StepsInBlock(recurrence_, steps_, batch_, layer.target.capabilities)),
        shares_(Tensor::Temporary(Type::kFloat32, {recurrence_.directions, block_steps_ * batch_,
                                                   recurrence_.gates() * recurrence_.hidden_size})),
        state_(TemporaryStorage(sizeof(float) * jobs() * kStateArrays * division_.rows *
                                recurrence_.hidden_size)),
        r_(RecurrentWeights(layer.target, layer.inputs[Recurrence::kR], before_)) {}

  // Its variants are those of the products.
  Lowering Lower() const {
    const KernelBuilder kernel = MakeKernel();
    std::vector<std::vector<Variant>> blocks;
    for (Extent begin = 0; begin < steps_; begin += block_steps_) {
      // The last block has the shares of some steps again, and passes them by.
      const Extent first_shared = begin + block_steps_ < steps_ ? begin : steps_ - block_steps_;
      blocks.push_back(Between(begin == 0 ? before_ : Launches(), Shares(first_shared),
                               {Steps(kernel, first_shared, begin)}));
    }

    std::vector<Variant> variants = blocks[0];
    const auto shared = std::make_shared<const decltype(blocks)>(std::move(blocks));
    for (size_t i = 0; i < variants.size(); ++i) {
      variants[i].launches = [shared, i] {
        Launches all;
        for (const std::vector<Variant>& block : *shared) {
          std::ranges::move(block[i].launches(), std::back_inserter(all));
        }
        return all;
      };
    }
    return {recurrence_.name(), std::move(variants), /*tunable=*/false};
  }

 private:
  Extent blocks() const { return DivideUp(batch_, division_.rows); }
  Extent jobs() const { return recurrence_.directions * blocks(); }

  // Null if it is left out.
  const Tensor* Input(Recurrence::Input input) const {
    const bool given = input < std::ssize(layer_.inputs) && layer_.inputs[input].storage != nullptr;
    return given ? &layer_.inputs[input] : nullptr;
  }

  // The product for a block, whose steps count from the end in a direction that runs backwards.
  std::vector<Variant> Shares(Extent first_step) const {
    const auto start = [&](int64_t direction) {
      const Extent time =
          recurrence_.RunsBackwards(direction) ? steps_ - first_step - block_steps_ : first_step;
      return time * batch_ * recurrence_.input_size;
    };
    Tensor x = *Input(Recurrence::kX);
    x.shape = {recurrence_.directions, shares_.shape[1], recurrence_.input_size};
    x.strides = {start(1) - start(0), recurrence_.input_size, 1};
    x.offset += start(0);

    Epilogue biased = Epilogue::Plain(shares_);
    if (const Tensor* bias = Input(Recurrence::kBias)) {
      const Tensor rows = *bias->Reshaped({recurrence_.directions, 1, shares_.columns()});
      biased.Add({Function::kAdd, {0, biased.AddOperand(rows.Broadcast(shares_.shape))}});
    }
    const Tensor w = Input(Recurrence::kW)->Swapped(1, 2);
    return LowerMatMul({layer_.graph, layer_.target, nullptr, {x, w}, biased}).variants;
  }

  KernelBuilder MakeKernel() const {
    KernelBuilder kernel(layer_.target, "recurrent.cl", 1);
    kernel.Define("ITEMS", division_.items);
    kernel.Define("SUMS", division_.sums);
    kernel.Define("ROWS", division_.rows);
    kernel.Define("GATES", recurrence_.gates());
    kernel.Define("LINEAR_BEFORE_RESET", recurrence_.cell == Recurrence::kLinearGru);
    kernel.Define("INPUT_FORGET", recurrence_.cell == Recurrence::kCoupledLstm);
    kernel.Define("LENGTHS", Input(Recurrence::kLengths) != nullptr);

    const auto optional_input = [&](const char* flag, const char* name, Recurrence::Input input) {
      kernel.Define(flag, Input(input) != nullptr);
      if (Input(input) != nullptr) kernel.Input(name, *Input(input));
    };
    kernel.Input("first_h", *Input(Recurrence::kFirstH));
    if (recurrence_.is_lstm()) {
      kernel.Input("first_c", *Input(Recurrence::kFirstC));
      optional_input("PEEPHOLES", "peepholes", Recurrence::kPeepholes);
    } else {
      optional_input("CANDIDATE_BIAS", "candidate_bias", Recurrence::kCandidateBias);
    }

    const auto& activations = recurrence_.activations;
    const bool differ = recurrence_.directions > 1 && activations[0] != activations[1];
    kernel.Define("OWN_ACTIVATIONS", differ);
    for (int direction = 0; direction <= int{differ}; ++direction) {
      for (int i = 0; const char* name : {"f", "g", "k"}) {
        kernel.Expression(absl::StrCat(name, direction),
                          {activations[direction][i++].ToExpression().terms, {}, {}});
      }
    }
    kernel.Output(layer_.epilogue);
    return kernel;
  }

  // Those from `begin` to the end of the block whose shares start at `first_shared`.
  Launch Steps(const KernelBuilder& kernel, Extent first_shared, Extent begin) const {
    const Walk walk = {
        .steps = steps_,
        .batch = batch_,
        .hidden = recurrence_.hidden_size,
        .directions = recurrence_.directions,
        .reverse = recurrence_.reverse,
        .blocks = Divisor(blocks()),
        .slices = Divisor(division_.slices),
        .units = Divisor(division_.units),
        .vectors = Divisor(division_.units / 4),
        .parts = division_.parts,
        .part_terms = DivideUp(recurrence_.hidden_size, division_.parts),
        .first_shared = first_shared,
        .shared_steps = block_steps_,
        .first_phase = begin == 0 ? Extent(-1) : begin * PhasesInStep(recurrence_),
        .end_phase = (first_shared + block_steps_) * PhasesInStep(recurrence_),
        .phases_in_round = PhasesInRound(recurrence_, division_, layer_.target.capabilities)};

    std::vector<Argument> arguments = {Int(0), Bytes(walk), Reads{r_.storage},
                                       Reads{shares_.storage}, Writes{state_}};
    for (const StorageRef& last : layer_.other_outputs) arguments.emplace_back(Writes{last});
    if (const Tensor* lengths = Input(Recurrence::kLengths)) {
      arguments.emplace_back(Reads{lengths->storage});
    }
    Launch launch = kernel.Finish("walk_time_steps", std::move(arguments),
                                  jobs() * division_.slices * division_.items,
                                  static_cast<int>(division_.items));
    launch.rounds =
        DivideUp(walk.end_phase.value - walk.first_phase.value, walk.phases_in_round.value);
    return launch;
  }

  const Layer& layer_;
  const Recurrence recurrence_;
  const Extent steps_, batch_;
  const Division division_;
  const Extent block_steps_;
  const Tensor shares_;
  const StorageRef state_;
  Launches before_;  // That make the next, unless it is constant.
  const Tensor r_;
};

}  // namespace

Lowering LowerRecurrent(const Layer& layer) { return RecurrentLowerer(layer).Lower(); }

}  // namespace quern::opencl
