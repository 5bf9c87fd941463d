#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/jit/ir/functions.h"

namespace quern::cpu_jit {
namespace {

Gpr RegisterOf(int tensor) { return G(4 + tensor); }
size_t FieldOf(int tensor) { return offsetof(EpiloguePointers, output) + 8 * tensor; }
static_assert(offsetof(EpiloguePointers, operands) == offsetof(EpiloguePointers, output) + 8);

// The bytes of a term that quantises, for a bundle of `size`. Packing does that term's work too, if
// it knows the zero point.
PackedBytes Pack(const Expression& expression, const std::vector<Vec>& values, int index,
                 int size) {
  const Term& term = expression.terms[index];
  const Term& zero = expression.terms[term.arguments[1]];
  const bool is_known = zero.function == Function::kLiteral && std::abs(zero.literal) < 256;
  Vec bundle;
  for (int i = 0; i < size; ++i) bundle.Append(values[is_known ? term.arguments[0] : index][i]);
  return {bundle, is_known ? static_cast<int>(zero.literal) : 0,
          term.function == Function::kQuantizeInt8 ? Type::kInt8 : Type::kUint8};
}

}  // namespace

EpilogueEmitter::EpilogueEmitter(Assembler& assembler, const EpilogueSpec& spec)
    : a_(assembler), spec_(spec) {
  for (int i = 0; i < tensors(); ++i) has_given_rows_ |= spec_.LayoutOf(i).row == kGiven;
  if (spec.widens_range) range_.emplace(a_);
}

int64_t EpilogueEmitter::OffsetOf(int tensor, const OutputVector& output) const {
  const EpilogueSpec::Layout layout = spec_.LayoutOf(tensor);
  const int64_t row = has_given_rows_ ? 0 : output.row * layout.row;
  return (row + output.column * layout.column) * layout.size();
}

Address EpilogueEmitter::AddressOf(int tensor, const OutputVector& output) const {
  return RegisterOf(tensor) + OffsetOf(tensor, output);
}

void EpilogueEmitter::LoadPointers() {
  for (int i = 0; i < tensors(); ++i) a_.Assign(RegisterOf(i), a_.Argument(FieldOf(i)));
  a_.Assign(kScratch, a_.Argument(offsetof(EpiloguePointers, row_bytes)));
  loaded_.clear();
  has_pointers_ = true;
  row_ = 0;
}

void EpilogueEmitter::Write(Block& block, std::span<const OutputVector> outputs, bool accumulate) {
  if (!has_pointers_) LoadPointers();
  // Four vectors of floats make one of bytes.
  const bool packs = IsByte(spec_.output_type) || spec_.table;
  const size_t bundle_size = packs ? Vec::kMaxInBundle : a_.registers() / 8;
  while (!outputs.empty()) {
    size_t size = std::min(bundle_size, outputs.size());
    if (has_given_rows_) {
      for (; row_ < outputs[0].row; ++row_) SkipGivenRow(block);
      while (outputs[size - 1].row != row_) --size;
    }
    const std::span<const OutputVector> bundle = outputs.first(size);
    outputs = outputs.subspan(size);

    Vec results;
    for (const OutputVector& output : bundle) {
      results.Append(accumulate ? output.value + block.Load(AddressOf(0, output), output.count)
                                : output.value);
    }
    WriteBundle(block, bundle, results);
  }
}

void EpilogueEmitter::WriteBundle(Block& block, std::span<const OutputVector> bundle,
                                  const Vec& results) {
  constexpr int kLookedUp = -1;  // In place of an operand's number.
  std::optional<PackedBytes> bytes;
  const auto load = [&](int operand) {
    if (operand == kLookedUp) return bytes->AsFloats();
    Vec loads;
    for (const OutputVector& output : bundle) loads.Append(LoadOperand(block, operand, output));
    return loads;
  };
  const int last = static_cast<int>(spec_.expression.terms.size()) - 1;
  std::vector<Vec> values =
      EvaluateTerms(block, spec_.expression, results, load, spec_.keeps_denormals);
  if (const auto& table = spec_.table) {
    bytes = Pack(spec_.expression, values, table->from, results.size);
    bytes->LookUp(table->entries);
    if (table->to == last && IsByte(spec_.output_type)) return StoreBytes(block, bundle, *bytes);
    Expression rest = spec_.expression;
    rest.terms[table->to] = {.function = Function::kOperand, .operand = kLookedUp};
    values = EvaluateTerms(block, rest, results, load, spec_.keeps_denormals);
  }
  if (IsByte(spec_.output_type)) {
    return StoreBytes(block, bundle, Pack(spec_.expression, values, last, results.size));
  }
  Vec written;
  for (int i = 0; const OutputVector& output : bundle) {
    const Vec value = values[last][i++];
    if (spec_.stores) block.Store(AddressOf(0, output), value, output.count);
    // Loading clears the lanes that are no results.
    written.Append(output.count == a_.lanes() ? value
                                              : block.Load(AddressOf(0, output), output.count));
  }
  if (range_) range_->Widen(block, written);
}

void EpilogueEmitter::StoreBytes(Block& block, std::span<const OutputVector> bundle,
                                 const PackedBytes& bytes) const {
  // One store takes 1, 2 or 4 whole vectors that lie side by side, or a part of one.
  for (size_t first = 0, run = 0; first < bundle.size(); first += run) {
    const auto continues = [&](size_t i) {
      return first + i < bundle.size() && bundle[first + i].count == a_.lanes() &&
             OffsetOf(0, bundle[first + i]) - OffsetOf(0, bundle[first]) ==
                 static_cast<int64_t>(i) * a_.lanes();
    };
    for (run = 0; continues(run);) ++run;
    run = std::max<size_t>(std::bit_floor(run), 1);
    block.StoreBytes(AddressOf(0, bundle[first]), bytes.From(static_cast<int>(first)),
                     static_cast<int>(run) * bundle[first].count);
  }
}

void EpilogueEmitter::SkipGivenRow(Block& block) {
  for (int i = 0; i < tensors(); ++i) {
    if (spec_.LayoutOf(i).row != 0) block.Advance(RegisterOf(i), kScratch + 8 * i);
  }
  std::erase_if(loaded_, [&](const auto& entry) {
    return spec_.LayoutOf(std::get<0>(entry.first)).row != 0;
  });
}

Vec EpilogueEmitter::LoadOperand(Block& block, int operand, const OutputVector& output) {
  const int tensor = 1 + operand;
  Vec& value = loaded_[{tensor, OffsetOf(tensor, output), output.count}];
  if (value.size == 0) {
    const EpilogueSpec::Layout layout = spec_.LayoutOf(tensor);
    const Address address = AddressOf(tensor, output);
    value = layout.column == 0 ? BroadcastFloat(block, address, layout.type)
                               : LoadFloats(block, address, output.count, layout.type);
  }
  return value;
}

void EpilogueEmitter::Advance(int64_t rows, int64_t columns) {
  has_pointers_ = false;
  for (int i = 0; i < tensors(); ++i) {
    const EpilogueSpec::Layout layout = spec_.LayoutOf(i);
    const Address pointer = a_.Argument(FieldOf(i));
    const int64_t down = layout.row == kGiven ? 0 : rows * layout.row;
    a_.Advance(pointer, (down + columns * layout.column) * layout.size());
    if (layout.row != kGiven || rows == 0) continue;
    a_.Assign(kScratch, a_.Argument(offsetof(EpiloguePointers, row_bytes)));
    a_.Multiply(kScratch, kScratch + 8 * i, static_cast<int>(rows));
    a_.Add(pointer, kScratch);
  }
}

void EpilogueEmitter::AlongRow(int64_t columns, Assembler::Body body) {
  if (columns != kGiven) {
    body();
    return Advance(1, -columns);
  }
  const Address starts = a_.Reserve(8 * tensors());
  for (int i = 0; i < tensors(); ++i) {
    a_.Assign(kScratch, a_.Argument(FieldOf(i)));
    a_.Assign(starts + 8 * i, kScratch);
  }
  body();
  for (int i = 0; i < tensors(); ++i) {
    a_.Assign(kScratch, starts + 8 * i);
    a_.Assign(a_.Argument(FieldOf(i)), kScratch);
  }
  Advance(1, 0);
}

void EpilogueEmitter::Prefetch(int64_t rows, int64_t columns) {
  for (int i = tensors() - 1; i >= 0; --i) {
    const EpilogueSpec::Layout layout = spec_.LayoutOf(i);
    if (layout.row == kGiven || (i > 0 && (layout.row == 0 || layout.column == 0))) continue;
    a_.Assign(kScratch, a_.Argument(FieldOf(i)));
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; column += 64 / layout.size()) {
        a_.Prefetch(kScratch + (row * layout.row + column) * layout.size());
      }
    }
  }
}

}  // namespace quern::cpu_jit
