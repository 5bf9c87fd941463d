#include "runtime/executor/scan.h"

#include <algorithm>

namespace quern {

Rows Scan::Operand::RowsOf(const Iterations& iterations) const {
  return {*whole, axis,
          backwards ? iterations.total - iterations.done - iterations.count : iterations.done,
          iterations.count};
}

void Scan::Operand::TypeBlock(const Iterations& iterations) {
  const Rows rows = RowsOf(iterations);
  block.type = whole->type;
  block.type.shape[axis] = iterations.count;
  block.bound = rows.contiguous();
  block.side = block.bound ? whole->side : kHostSide;
  block.region = rows.region();
}

Status Scan::Run(const Call& call, std::span<const TensorRef* const> inputs,
                 std::span<Result* const> outputs, bool has_elements, Queue& queue,
                 Trips::Body body) {
  has_elements_ = has_elements;
  const auto operands = [&](std::vector<Operand>& all, const char* axes, const char* directions) {
    const size_t count = call.attributes.Ints(axes).size();
    GrowTo(all, count);
    for (size_t i = 0; i < count; ++i) {
      all[i].axis = call.attributes.Ints(axes)[i];
      all[i].backwards = call.attributes.Ints(directions)[i] != 0;
      all[i].block.name = call.name;
    }
    return std::span(all).first(count);
  };
  const auto scanned = operands(inputs_, "scan_input_axes", "scan_input_directions");
  const auto stacked = operands(outputs_, "scan_output_axes", "scan_output_directions");
  const size_t states = call.carried_count;
  trips_.Begin(call, inputs, {0, states, states + scanned.size(), SideOf(*queue.device())});
  for (size_t i = 0; i < scanned.size(); ++i) {
    QUERN_TRY(BeginInput(scanned[i], *inputs[states + i], queue));
    trips_.SetInput(states + i, scanned[i].block);
  }

  const int64_t block_length = call.attributes.Int("block_length");
  for (Iterations iterations = {0, 0, inputs[states]->type.shape[scanned[0].axis]};
       iterations.done < iterations.total; iterations.done += iterations.count) {
    iterations.count = std::min(block_length, iterations.total - iterations.done);
    for (Operand& input : scanned) QUERN_TRY(ReadBlock(input, iterations, queue));
    for (size_t i = 0; iterations.done + iterations.count == iterations.total && i < states; ++i) {
      trips_.SetOutput(i, *outputs[i]);
    }
    // The outputs have no types, and so no memory, until the first block is made.
    const bool is_first = iterations.done == 0;
    for (size_t i = 0; !is_first && i < stacked.size(); ++i) {
      stacked[i].TypeBlock(iterations);
      if (stacked[i].block.bound) trips_.SetOutput(states + i, stacked[i].block);
    }
    QUERN_TRY(trips_.Make(body, true));
    for (size_t i = 0; i < stacked.size(); ++i) {
      const Result& block = trips_.output(states + i);
      if (is_first) {
        QUERN_TRY(
            BeginOutput(stacked[i], block.type, iterations.total, *outputs[states + i], queue));
        stacked[i].TypeBlock(iterations);
      } else if (stacked[i].block.bound) {
        continue;
      }
      QUERN_TRY(WriteBlock(call, stacked[i], iterations, block, queue));
    }
  }

  for (size_t i = 0; has_elements && i < stacked.size(); ++i) {
    Result& output = *outputs[states + i];
    if (stacked[i].whole != &output) QUERN_TRY(queue.Assign(output, *stacked[i].whole));
  }
  return OkStatus();
}

Status Scan::BeginInput(Operand& input, const TensorRef& given, Queue& queue) const {
  input.whole = &given;
  if (given.side == kHostSide || input.RowsOf({0, 1, 1}).contiguous()) return OkStatus();
  input.whole = &input.on_host;
  return has_elements_ ? queue.Assign(input.on_host, given) : queue.Fit(input.on_host, given.type);
}

Status Scan::BeginOutput(Operand& output, const TensorType& first_block, int64_t length,
                         Result& given, Queue& queue) {
  TensorType& type = output.on_host.type = first_block;
  if (output.axis < 0) output.axis += type.rank();
  type.shape[output.axis] = length;
  QUERN_TRY(queue.Fit(given, type));
  output.whole = &given;
  if (given.side == kHostSide || output.RowsOf({0, 1, 1}).contiguous()) return OkStatus();
  output.whole = &output.on_host;
  return queue.Fit(output.on_host, type);
}

Status Scan::ReadBlock(Operand& input, const Iterations& iterations, Queue& queue) const {
  input.TypeBlock(iterations);
  if (input.block.bound) return OkStatus();
  QUERN_TRY(queue.Fit(input.block, input.block.type));
  if (has_elements_) input.RowsOf(iterations).CopyTo(input.block.host_address());
  return OkStatus();
}

Status Scan::WriteBlock(const Call& call, Operand& output, const Iterations& iterations,
                        const Result& block, Queue& queue) const {
  QUERN_TRY(CheckBound(call.name, block.type, output.block.type));
  if (!has_elements_) return OkStatus();
  if (output.block.bound) return queue.Assign(output.block, block);
  output.RowsOf(iterations).CopyFrom(block.host_address());
  return OkStatus();
}

}  // namespace quern
