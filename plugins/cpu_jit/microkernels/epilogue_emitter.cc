#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"

#include <algorithm>
#include <cstddef>

#include "plugins/cpu_jit/jit/ir/functions.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.

Reg64 RegisterOf(int tensor) { return Reg64(r8.getIdx() + tensor); }
size_t FieldOf(int tensor) { return offsetof(EpiloguePointers, output) + 8 * tensor; }
static_assert(offsetof(EpiloguePointers, operands) == offsetof(EpiloguePointers, output) + 8);

}  // namespace

EpilogueEmitter::EpilogueEmitter(Assembler& assembler, const EpilogueSpec& spec)
    : a_(assembler), spec_(spec) {
  for (int i = 0; i < tensors(); ++i) has_given_rows_ |= StridesOf(i).row == kGiven;
}

EpilogueSpec::Strides EpilogueEmitter::StridesOf(int tensor) const {
  return tensor == 0 ? EpilogueSpec::Strides{spec_.output_stride, 1} : spec_.operands[tensor - 1];
}

int64_t EpilogueEmitter::OffsetOf(int tensor, const OutputVector& output) const {
  const auto [row, column] = StridesOf(tensor);
  return (has_given_rows_ ? 0 : output.row * row) + output.column * column;
}

void EpilogueEmitter::LoadPointers() {
  for (int i = 0; i < tensors(); ++i) a_.mov(RegisterOf(i), a_.Argument(FieldOf(i)));
  a_.mov(rax, a_.Argument(offsetof(EpiloguePointers, row_bytes)));
  loaded_.clear();
  has_pointers_ = true;
  row_ = 0;
}

void EpilogueEmitter::Write(Block& block, std::span<const OutputVector> outputs, bool accumulate) {
  if (!has_pointers_) LoadPointers();
  const auto address = [&](const OutputVector& output) {
    return RegisterOf(0) + 4 * OffsetOf(0, output);
  };
  while (!outputs.empty()) {
    size_t size = std::min<size_t>(a_.registers() / 8, outputs.size());
    if (has_given_rows_) {
      for (; row_ < outputs[0].row; ++row_) SkipGivenRow(block);
      while (outputs[size - 1].row != row_) --size;
    }
    const std::span<const OutputVector> bundle = outputs.first(size);
    outputs = outputs.subspan(size);

    Vec results;
    for (const OutputVector& output : bundle) {
      results.Append(accumulate ? output.value + block.Load(address(output), output.count)
                                : output.value);
    }
    const auto load = [&](int operand) {
      Vec loads;
      for (const OutputVector& output : bundle) loads.Append(LoadOperand(block, operand, output));
      return loads;
    };
    const Vec values = Evaluate(block, spec_.expression, results, load, spec_.keeps_denormals);
    for (int i = 0; const OutputVector& output : bundle) {
      block.Store(address(output), values[i++], output.count);
    }
  }
}

void EpilogueEmitter::SkipGivenRow(Block& block) {
  for (int i = 0; i < tensors(); ++i) {
    if (StridesOf(i).row != 0) block.Advance(RegisterOf(i).getIdx(), rax + 8 * i);
  }
  std::erase_if(loaded_,
                [&](const auto& entry) { return StridesOf(std::get<0>(entry.first)).row != 0; });
}

Vec EpilogueEmitter::LoadOperand(Block& block, int operand, const OutputVector& output) {
  const int tensor = 1 + operand;
  const int64_t offset = OffsetOf(tensor, output);
  const RegExp address = RegisterOf(tensor) + 4 * offset;
  Vec& value = loaded_[{tensor, offset, output.count}];
  if (value.size == 0) {
    value = StridesOf(tensor).column == 0 ? block.Broadcast(address)
                                          : block.Load(address, output.count);
  }
  return value;
}

void EpilogueEmitter::Advance(int64_t rows, int64_t columns) {
  has_pointers_ = false;
  for (int i = 0; i < tensors(); ++i) {
    const auto [row, column] = StridesOf(i);
    const Xbyak::Address pointer = a_.Argument(FieldOf(i));
    a_.Advance(pointer, 4 * ((row == kGiven ? 0 : rows * row) + columns * column));
    if (row != kGiven || rows == 0) continue;
    a_.mov(rax, a_.Argument(offsetof(EpiloguePointers, row_bytes)));
    a_.imul(rax, qword[rax + 8 * i], static_cast<int>(rows));
    a_.add(pointer, rax);
  }
}

void EpilogueEmitter::AlongRow(int64_t columns, Assembler::Body body) {
  if (columns != kGiven) {
    body();
    return Advance(1, -columns);
  }
  const RegExp starts = a_.Reserve(8 * tensors());
  for (int i = 0; i < tensors(); ++i) {
    a_.mov(rax, a_.Argument(FieldOf(i)));
    a_.mov(qword[starts + 8 * i], rax);
  }
  body();
  for (int i = 0; i < tensors(); ++i) {
    a_.mov(rax, qword[starts + 8 * i]);
    a_.mov(a_.Argument(FieldOf(i)), rax);
  }
  Advance(1, 0);
}

void EpilogueEmitter::Prefetch(int64_t rows, int64_t columns) {
  for (int i = tensors() - 1; i >= 0; --i) {
    const auto [row_stride, column_stride] = StridesOf(i);
    if (row_stride == kGiven || (i > 0 && (row_stride == 0 || column_stride == 0))) continue;
    a_.mov(rax, a_.Argument(FieldOf(i)));
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; column += 16) {
        a_.prefetcht0(ptr[rax + 4 * (row * row_stride + column)]);
      }
    }
  }
}

}  // namespace quern::cpu_jit
