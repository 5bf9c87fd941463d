// LSTM, GRU and RNN, as a loop over time inside one step.
//
// A job is one direction of a block of sequences; jobs are independent. Each time step multiplies h
// by the recurrent weights, which stay in cache, and then one kernel computes the gates. The
// input's share of the gates needs no h, so it is made for a chunk of time steps at once, by a
// product tall enough to run near the peak and short enough to stay in cache too.
//
// Where there are fewer jobs than threads, a job's hidden units are divided into slices. A slice's
// weights, sums and c stay with one thread. Only h is shared, so the threads meet once in each time
// step, or twice in a GRU that has two products.
//
// The slices are chosen once, since the weights are packed by them. The blocks and chunks follow
// each run's numbers of sequences and time steps.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plugins/common/recurrence.h"
#include "plugins/cpu_jit/steps/gate_product.h"
#include "plugins/cpu_jit/steps/lockstep.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kLineFloats = 16;

// With so many rows, a product's time goes to arithmetic rather than to reading weights from L2.
constexpr int64_t kTileRows = 6;

// With so many, the same holds for weights that come from memory. More would only take up cache.
constexpr int64_t kBlockRows = 48;

// Less work than this in a time step, in vector multiply-adds, is done before threads have met.
constexpr int64_t kVectorsWorthASlice = 4096;

struct LayerDivision {
  int64_t blocks, block_rows;  // Of sequences. The last block may have fewer.
  UnitSlices slices;
};

// Of one time step of one direction. One row takes as long as two, as both wait for the weights.
int64_t MultiplyAdds(const Recurrence& layer, int64_t rows) {
  return layer.gates() * layer.hidden_size *
         (std::max<int64_t>(rows, 2) * layer.hidden_size + rows * layer.input_size);
}

// Blocks cost no waiting, but each reads all the weights. So threads take blocks as long as those
// fill a tile, then slices as long as those repay the waiting, and then smaller blocks.
UnitSlices SlicesFor(const Planner& planner, const Recurrence& layer) {
  const int64_t threads = std::max<int64_t>(planner.threads() / layer.directions, 1);
  const int64_t blocks = std::clamp<int64_t>(layer.batch / kTileRows, 1, threads);
  const int64_t work = MultiplyAdds(layer, DivideUp(layer.batch, blocks)) / planner.lanes();
  const int64_t slices = std::clamp<int64_t>(work / kVectorsWorthASlice, 1, threads / blocks);
  const int64_t units =
      RoundUp(DivideUp(layer.hidden_size, slices), slices > 1 ? kLineFloats : planner.lanes());
  return {DivideUp(layer.hidden_size, units), units};
}

LayerDivision Divide(const Recurrence& layer, const UnitSlices& slices, int64_t threads) {
  int64_t blocks = std::clamp<int64_t>(threads / layer.directions / slices.count, 1, layer.batch);
  blocks *= DivideUp(layer.batch, blocks * kBlockRows);
  const int64_t rows = DivideUp(layer.batch, blocks);
  return {DivideUp(layer.batch, rows), rows, slices};
}

// The time steps that one product of the input covers.
int64_t ChunkSteps(const Recurrence& layer, int64_t rows) {
  return std::min(layer.steps, DivideUp(kBlockRows, rows));
}

// Where a job's arrays lie in its working memory, in floats. Each has a row for each sequence.
struct Layout {
  Layout(const Recurrence& layer, const LayerDivision& division, int64_t chunk_rows)
      : h_stride(PaddedStride(division.slices.count * division.slices.units)),
        gates_stride(PaddedStride(layer.gates() * division.slices.units)) {
    const auto take = [](int64_t& size, int64_t floats) {
      return std::exchange(size, size + RoundUp(floats, kLineFloats));
    };
    const int64_t rows = division.block_rows, units = division.slices.units;
    x_offsets = take(slice_size, 2 * chunk_rows);
    from_x = take(slice_size, chunk_rows * gates_stride);
    from_h = take(slice_size, rows * gates_stride);
    parameters = take(slice_size, (layer.gates() + 3) * units);
    c = take(slice_size, rows * units);
    for (int64_t& start : h) start = take(size, rows * h_stride);
    reset_h = take(size, rows * h_stride);
    slices = take(size, division.slices.count * slice_size);
  }

  int64_t h_stride, gates_stride;
  int64_t size = 0, slice_size = 0;
  std::array<int64_t, 2> h;  // Time steps read one and write the other.
  int64_t reset_h, slices;
  int64_t x_offsets, from_x, from_h, parameters, c;  // Within each slice.
};

class Recurrent : public StepOf<Recurrent> {
 public:
  Recurrent(Planner& planner, const Group& group, const Recurrence& layer);

  void Resize(Sizing& sizing) override;
  Status Run(RunContext& context) const override;

 private:
  class Job;

  int64_t jobs() const { return layer_.directions * division_.blocks; }
  int64_t chunk_rows() const { return chunk_steps_ * division_.block_rows; }

  // Panels for few rows would be slow on many, so they are only for counts that are known.
  std::optional<GateProduct> ProductOfX(Planner& planner, const Group& group) const {
    if (group.inputs[Recurrence::kW].value == kNoValue) return std::nullopt;
    const bool varies = steps_.extent().varies() || batch_.extent().varies();
    const int64_t rows = varies ? kBlockRows : chunk_rows();
    return GateProduct{planner,
                       group.inputs[Recurrence::kW],
                       layer_,
                       division_.slices,
                       {0,
                        layer_.gates(),
                        {.usual = rows, .varies = true},
                        layout_.gates_stride,
                        /*prefetch=*/rows > kTileRows}};
  }
  GateProduct ProductOfH(Planner& planner, const Group& group, int64_t first, int64_t gates) const {
    const int64_t most = division_.block_rows;
    const RowCounts rows = batch_.extent().varies()
                               ? RowCounts{.usual = std::max(most, kTileRows), .varies = true}
                               : RowCounts{most, (layer_.batch - 1) % most + 1};
    return {planner,
            group.inputs[Recurrence::kR],
            layer_,
            division_.slices,
            {first, gates, rows, layout_.gates_stride, /*prefetch=*/most > kTileRows}};
  }

  Size steps_, batch_;
  Recurrence layer_;
  LayerDivision division_;
  int64_t chunk_steps_;
  Layout layout_;
  SizedShape x_strides_;
  std::vector<int64_t> h_offsets_;
  bool worth_threads_ = false;

  std::optional<GateProduct> from_x_;  // None if x is projected already.
  GateProduct from_h_;
  std::optional<GateProduct> from_reset_h_;
  std::array<Kernel<GatesSpec>, 2> gates_, reset_;  // By direction.

  std::array<std::optional<Ref>, Recurrence::kPeepholes + 1> inputs_;  // But for the weights.
  std::vector<Ref> outputs_;
  Ref shared_, progress_;  // If there are slices. Otherwise, a job works in its thread's memory.
};

// One thread's view of a job. Phase 0 loads the first state, the last phase stores the last, and
// each phase between has one product of h.
class Recurrent::Job {
 public:
  Job(const Recurrent& step, const RunContext& context, int64_t index, float* memory)
      : step_(step),
        layer_(step.layer_),
        layout_(step.layout_),
        context_(context),
        memory_(memory),
        units_(step.division_.slices.units),
        direction_(index / step.division_.blocks),
        first_sequence_(index % step.division_.blocks * step.division_.block_rows),
        rows_(std::min(step.division_.block_rows, layer_.batch - first_sequence_)),
        lengths_(Input<int32_t>(Recurrence::kLengths)) {
    for (int64_t row = 0; row < rows_; ++row) steps_ = std::max(steps_, Length(row));
  }

  int64_t phases() const { return 2 + steps_ * (step_.from_reset_h_ ? 2 : 1); }

  // False if the run has been cancelled.
  bool RunPhase(int64_t phase, int64_t slice) const {
    if (phase == 0) {
      Begin(slice);
    } else if (phase == phases() - 1) {
      End(slice);
    } else if (!step_.from_reset_h_) {
      Multiply(phase - 1, slice);
      Update(phase - 1, slice);
    } else if (const int64_t i = (phase - 1) / 2; phase % 2 == 1) {
      Multiply(i, slice);
      for (int64_t row = 0; row < rows_; ++row) {
        step_.reset_[direction_](GatesArguments(i, slice, row, layout_.reset_h));
      }
    } else {
      MultiplyH(*step_.from_reset_h_, layout_.reset_h, i, slice);
      Update(i, slice);
    }
    return !context_.cancelled();
  }

 private:
  void Begin(int64_t slice) const {
    const int64_t gates = layer_.gates();
    float* parameters = Own(slice, layout_.parameters);
    const auto load_parameters = [&](Recurrence::Input input, int64_t count, float* to) {
      for (int64_t i = 0; i < count; ++i) {
        LoadUnits(Input<float>(input), direction_ * count + i, slice, to + i * units_);
      }
    };
    load_parameters(Recurrence::kBias, gates, parameters);
    if (layer_.is_lstm()) {
      load_parameters(Recurrence::kPeepholes, 3, parameters + gates * units_);
    } else {
      load_parameters(Recurrence::kCandidateBias, 1, parameters + gates * units_);
    }

    for (int64_t row = 0; row < rows_; ++row) {
      const bool has_steps = Length(row) > 0;
      const auto load_state = [&](Recurrence::Input input, float* to) {
        LoadUnits(has_steps ? Input<float>(input) : nullptr, StateRow(row), slice, to);
      };
      load_state(Recurrence::kFirstH, Shared(layout_.h[0], row, slice));
      if (layer_.is_lstm()) load_state(Recurrence::kFirstC, C(slice, row));
    }
  }

  // Makes both shares of the gates for the job's step number i.
  void Multiply(int64_t i, int64_t slice) const {
    if (!step_.from_x_) {
      LoadProjections(i, slice);
    } else if (i % step_.chunk_steps_ == 0) {
      const int64_t count = std::min(step_.chunk_steps_, steps_ - i);
      auto* offsets = reinterpret_cast<int64_t*>(Own(slice, layout_.x_offsets));
      int64_t* next = offsets;
      for (int64_t j = i; j < i + count; ++j) {
        for (int64_t b = first_sequence_; b < first_sequence_ + rows_; ++b) {
          *next++ = 4 * (Time(j) * step_.x_strides_[0] + b * step_.x_strides_[1]);
        }
      }
      step_.from_x_->Run(
          context_, direction_, slice,
          {Input<float>(Recurrence::kX), offsets, count * rows_, Own(slice, layout_.from_x)});
    }
    MultiplyH(step_.from_h_, layout_.h[i % 2], i, slice);
  }

  void LoadProjections(int64_t i, int64_t slice) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const float* x = Input<float>(Recurrence::kX) + Time(i) * step_.x_strides_[0] +
                       (first_sequence_ + row) * step_.x_strides_[1];
      for (int64_t gate = 0; gate < layer_.gates(); ++gate) {
        LoadUnits(x, direction_ * layer_.gates() + gate, slice,
                  FromX(i, slice, row) + gate * units_);
      }
    }
  }

  void MultiplyH(const GateProduct& product, int64_t array, int64_t i, int64_t slice) const {
    product.Run(context_, direction_, slice,
                {memory_ + array, step_.h_offsets_.data(), rows_, Own(slice, layout_.from_h)},
                /*backwards=*/i % 2 == 1 && rows_ <= kTileRows);
  }

  void Update(int64_t i, int64_t slice) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const GatesSpec::Arguments arguments = GatesArguments(i, slice, row, layout_.h[1 - i % 2]);
      const bool has_step = Time(i) < Length(row);
      if (has_step) {
        step_.gates_[direction_](GatesSpec::Arguments(arguments));
      } else {
        std::copy_n(arguments.h, units_, arguments.result);
      }
      StoreUnits(has_step ? arguments.result : nullptr, 0, YRow(Time(i), row), slice);
    }
  }

  void End(int64_t slice) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t t = steps_; t < layer_.steps; ++t) StoreUnits(nullptr, 0, YRow(t, row), slice);
      StoreUnits(Shared(layout_.h[steps_ % 2], row, slice), 1, StateRow(row), slice);
      if (layer_.is_lstm()) StoreUnits(C(slice, row), 2, StateRow(row), slice);
    }
  }

  GatesSpec::Arguments GatesArguments(int64_t i, int64_t slice, int64_t row, int64_t result) const {
    return {.from_x = FromX(i, slice, row),
            .from_h = Own(slice, layout_.from_h) + row * layout_.gates_stride,
            .parameters = Own(slice, layout_.parameters),
            .h = Shared(layout_.h[i % 2], row, slice),
            .c = C(slice, row),
            .result = Shared(result, row, slice)};
  }

  // ---- Between a slice and a row of a tensor whose last axis is the units. Null stands for zeros.

  void LoadUnits(const float* tensor, int64_t row, int64_t slice, float* to) const {
    const int64_t count = tensor != nullptr ? RealUnits(slice) : 0;
    if (count > 0) std::copy_n(tensor + row * layer_.hidden_size + slice * units_, count, to);
    std::fill(to + count, to + units_, 0);
  }

  void StoreUnits(const float* from, int output, int64_t row, int64_t slice) const {
    float* to =
        context_.At<float>(step_.outputs_[output]) + row * layer_.hidden_size + slice * units_;
    from != nullptr ? std::copy_n(from, RealUnits(slice), to)
                    : std::fill_n(to, RealUnits(slice), 0);
  }

  int64_t RealUnits(int64_t slice) const {
    return std::min(units_, layer_.hidden_size - slice * units_);
  }
  int64_t StateRow(int64_t row) const { return direction_ * layer_.batch + first_sequence_ + row; }
  int64_t YRow(int64_t t, int64_t row) const {
    return (t * layer_.batch + first_sequence_ + row) * layer_.directions + direction_;
  }

  template <typename T>
  const T* Input(Recurrence::Input input) const {
    return step_.inputs_[input] ? context_.At<T>(*step_.inputs_[input]) : nullptr;
  }
  int64_t Length(int64_t row) const {
    if (lengths_ == nullptr) return layer_.steps;
    return std::clamp<int64_t>(lengths_[first_sequence_ + row], 0, layer_.steps);
  }
  int64_t Time(int64_t i) const { return layer_.RunsBackwards(direction_) ? steps_ - 1 - i : i; }

  // ---- The working memory

  float* Own(int64_t slice, int64_t array) const {
    return memory_ + layout_.slices + slice * layout_.slice_size + array;
  }
  float* FromX(int64_t i, int64_t slice, int64_t row) const {
    return Own(slice, layout_.from_x) +
           (i % step_.chunk_steps_ * rows_ + row) * layout_.gates_stride;
  }
  float* C(int64_t slice, int64_t row) const { return Own(slice, layout_.c) + row * units_; }
  float* Shared(int64_t array, int64_t row, int64_t slice) const {
    return memory_ + array + row * layout_.h_stride + slice * units_;
  }

  const Recurrent& step_;
  const Recurrence& layer_;
  const Layout& layout_;
  const RunContext& context_;
  float* memory_;
  int64_t units_, direction_, first_sequence_, rows_;
  const int32_t* lengths_;
  int64_t steps_ = 0;  // Of its longest sequence.
};

Recurrent::Recurrent(Planner& planner, const Group& group, const Recurrence& layer)
    : steps_(group.inputs[Recurrence::kX].shape[0]),
      batch_(group.inputs[Recurrence::kX].shape[1]),
      layer_(layer),
      division_(Divide(layer, SlicesFor(planner, layer), planner.threads())),
      chunk_steps_(ChunkSteps(layer, division_.block_rows)),
      layout_(layer, division_, chunk_rows()),
      x_strides_(group.inputs[Recurrence::kX].strides),
      h_offsets_(EvenRows(kBlockRows, layout_.h_stride)),
      from_x_(ProductOfX(planner, group)),
      from_h_(ProductOfH(planner, group, 0, layer.cell == Recurrence::kGru ? 2 : layer.gates())) {
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    if (i == Recurrence::kW || i == Recurrence::kR || group.inputs[i].value == kNoValue) continue;
    inputs_[i] = planner.Refer(group.inputs[i]);
  }
  for (const ValueId output : group.outputs) {
    outputs_.push_back(planner.Refer(Operand::Dense(output, planner.graph.shape(output))));
  }

  if (layer.cell == Recurrence::kGru) from_reset_h_ = ProductOfH(planner, group, 2, 1);
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    GatesSpec spec = {layer.cell, division_.slices.units, layer.activations[direction],
                      inputs_[Recurrence::kPeepholes].has_value()};
    gates_[direction] = planner.KernelFor(spec);
    spec.reset_only = 1;
    if (from_reset_h_) reset_[direction] = planner.KernelFor(spec);
  }
}

void Recurrent::Resize(Sizing& sizing) {
  sizing.Resize(steps_, batch_, x_strides_);
  layer_.steps = steps_;
  layer_.batch = batch_;
  division_ = Divide(layer_, division_.slices, sizing.threads);
  chunk_steps_ = ChunkSteps(layer_, division_.block_rows);
  layout_ = {layer_, division_, chunk_rows()};

  Workspace& workspace = sizing.workspace;
  if (const int64_t slices = division_.slices.count; slices > 1) {
    shared_.offset = workspace.BookShared(4 * layout_.size * jobs());
    progress_.offset = workspace.BookShared(sizeof(PartProgress) * jobs() * slices);
  } else {
    workspace.BookPerThread(4 * layout_.size);
    worth_threads_ =
        sizing.ThreadsFor(layer_.directions * steps_ * MultiplyAdds(layer_, batch_)) > 1;
  }
}

Status Recurrent::Run(RunContext& context) const {
  if (from_x_) from_x_->Prepare(context);
  from_h_.Prepare(context);
  if (from_reset_h_) from_reset_h_->Prepare(context);

  if (const int64_t slices = division_.slices.count; slices > 1) {
    auto* progress = context.At<PartProgress>(progress_);
    std::uninitialized_value_construct_n(progress, jobs() * slices);
    context.Parallel(jobs() * slices, [&](int64_t task, std::byte* /*workspace*/) {
      const int64_t index = task / slices;
      const Job job(*this, context, index, context.At<float>(shared_) + index * layout_.size);
      RunInLockstep(std::span(progress + index * slices, slices), task % slices, job.phases(),
                    [&](int64_t phase, int64_t slice) { return job.RunPhase(phase, slice); });
    });
    return OkStatus();
  }

  const int64_t jobs_in_task = worth_threads_ ? 1 : jobs();
  context.Parallel(jobs() / jobs_in_task, [&](int64_t task, std::byte* workspace) {
    for (int64_t index = task; index < task + jobs_in_task; ++index) {
      const Job job(*this, context, index, reinterpret_cast<float*>(workspace));
      for (int64_t phase = 0; phase < job.phases(); ++phase) {
        if (!job.RunPhase(phase, 0)) return;
      }
    }
  });
  return OkStatus();
}

}  // namespace

StepPtr MakeRecurrent(Planner& planner, const Group& group) {
  const Recurrence layer = ExampleOfRecurrence(planner.graph, *group.anchor);
  planner.requirements.implementation = layer.name();
  return std::make_unique<Recurrent>(planner, group, layer);
}

}  // namespace quern::cpu_jit
