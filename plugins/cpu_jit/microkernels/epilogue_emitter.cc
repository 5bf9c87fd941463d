#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"

#include <algorithm>
#include <cstddef>

#include "plugins/cpu_jit/jit/ir/functions.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.

constexpr Reg64 kOutput = r8;
Reg64 OperandRegister(size_t operand) { return Reg64(r9.getIdx() + static_cast<int>(operand)); }
size_t OperandField(size_t operand) { return offsetof(EpiloguePointers, operands) + 8 * operand; }

}  // namespace

void EpilogueEmitter::LoadPointers() {
  a_.mov(kOutput, a_.Argument(offsetof(EpiloguePointers, output)));
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    a_.mov(OperandRegister(i), a_.Argument(OperandField(i)));
  }
  loaded_.clear();
  has_pointers_ = true;
}

void EpilogueEmitter::Write(Block& block, std::span<const OutputVector> outputs) {
  if (!has_pointers_) LoadPointers();
  const size_t bundle_size = a_.registers() / 8;
  while (!outputs.empty()) {
    const std::span<const OutputVector> bundle =
        outputs.first(std::min(bundle_size, outputs.size()));
    outputs = outputs.subspan(bundle.size());

    Vec results;
    for (const OutputVector& output : bundle) results.Append(output.value);
    const auto load = [&](int operand) {
      Vec loads;
      for (const OutputVector& output : bundle) loads.Append(LoadOperand(block, operand, output));
      return loads;
    };
    const Vec values = Evaluate(block, spec_.expression, results, load, spec_.keeps_denormals);
    for (int i = 0; const OutputVector& output : bundle) {
      const int64_t offset = output.row * spec_.output_stride + output.column;
      block.Store(kOutput + 4 * offset, values[i++], output.count);
    }
  }
}

Vec EpilogueEmitter::LoadOperand(Block& block, int operand, const OutputVector& output) {
  const auto [row, column] = spec_.operands[operand];
  const int64_t offset = output.row * row + output.column * column;
  const RegExp address = OperandRegister(operand) + 4 * offset;
  Vec& value = loaded_[{operand, offset, output.count}];
  if (value.size == 0) {
    value = column == 0 ? block.Broadcast(address) : block.Load(address, output.count);
  }
  return value;
}

void EpilogueEmitter::Advance(int64_t rows, int64_t columns) {
  has_pointers_ = false;
  a_.Advance(a_.Argument(offsetof(EpiloguePointers, output)),
             4 * (rows * spec_.output_stride + columns));
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    const auto [row, column] = spec_.operands[i];
    a_.Advance(a_.Argument(OperandField(i)), 4 * (rows * row + columns * column));
  }
}

void EpilogueEmitter::Prefetch(int64_t rows, int64_t columns) {
  const auto prefetch = [&](size_t field, int64_t stride) {
    a_.mov(rax, a_.Argument(field));
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; column += 16) {
        a_.prefetcht0(ptr[rax + 4 * (row * stride + column)]);
      }
    }
  };
  for (size_t i = 0; i < spec_.operands.size(); ++i) {
    const auto [row, column] = spec_.operands[i];
    if (row != 0 && column != 0) prefetch(OperandField(i), row);
  }
  prefetch(offsetof(EpiloguePointers, output), spec_.output_stride);
}

}  // namespace quern::cpu_jit
