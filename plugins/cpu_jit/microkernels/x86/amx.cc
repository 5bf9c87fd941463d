#include "plugins/cpu_jit/microkernels/amx.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = AmxSpec::Arguments;
using Xbyak::Tmm;

constexpr int kTileRowBytes = 4 * kTileSide;
constexpr int kSumRowBytes = 2 * kTileRowBytes, kSumBytes = 2 * kTileSide * kSumRowBytes;

// These two outlive the epilogue.
constexpr Reg64 kRowsLeft = rbx, kPrefetch = r15;
constexpr Reg64 kA[] = {r8, r9};
constexpr Reg64 kB = rsi, kTap = rdx, kStrideOfA = r10, kStrideOfB = r11, kStrideOfSums = r12;
constexpr Reg64 kStepsLeft = rcx, kTapsLeft = r13, kStepsToCarry = r14;

// Which parts of A and of B are multiplied, in an order in which one of the two stays loaded.
std::span<const std::pair<int, int>> PartsToMultiply(int64_t parts) {
  static constexpr std::pair<int, int> kOrder[] = {{0, 0}, {0, 2}, {0, 1}, {1, 1}, {1, 0}, {2, 0}};
  static constexpr std::pair<int, int> kOrderOfTwo[] = {{0, 1}, {0, 0}, {1, 0}};
  if (parts == 2) return kOrderOfTwo;
  return std::span(kOrder).first(AmxSpec::ProductsOf(parts));
}

class Generator {
 public:
  Generator(X86Assembler& assembler, const AmxSpec& spec, const EpilogueSpec& epilogue)
      : a_(assembler),
        spec_(spec),
        epilogue_(assembler, epilogue),
        keeps_integers_(epilogue.output_type == Type::kInt32),
        tiles_across_(static_cast<int>(DivideUp(spec.width, kTileSide))),
        columns_(spec.has_tail != 0 ? spec.width - a_.lanes() + a_.tail() : spec.columns),
        serial_steps_(kMaxSerialTerms / AmxSpec::ProductsOf(spec.parts)),
        sums_(ToRegExp(a_.Reserve(kSumBytes))) {
    // An instruction sums its own terms first, so it rounds the sum so far just once.
    if (!of_bytes() && spec.steps != kGiven && spec.taps * spec.steps > serial_steps_) {
      totals_ = ToRegExp(a_.Reserve(kSumBytes));
    }
  }

  void Emit() {
    if (spec_.has_tail != 0) a_.SetTail(a_.Argument(offsetof(Arguments, tail)));
    a_.mov(kPrefetch, At(a_.Argument(offsetof(Arguments, prefetch))));
    a_.mov(rax, At(a_.Argument(offsetof(Arguments, config))));
    a_.ldtilecfg(ptr[rax]);
    a_.CountDown(a_.Argument(offsetof(Arguments, block_count)), [&] {
      if (spec_.prefetch_output != 0) epilogue_.Prefetch(2 * kTileSide, columns_);
      if (totals_) ForEachSum([&](Block& b, RegExp, RegExp total) { b.Store(total, b.Bits(0)); });
      a_.mov(rax, At(a_.Argument(offsetof(Arguments, blocks))));
      a_.mov(kRowsLeft.cvt32(), dword[rax + offsetof(AmxSpec::Slots, rows)]);

      Xbyak::Label single, multiplied;
      a_.cmp(kRowsLeft, 1 << kTileSide);
      a_.jb(single, X86Assembler::T_NEAR);
      Multiply(2);
      a_.jmp(multiplied, X86Assembler::T_NEAR);
      a_.Join(single);
      Multiply(1);
      a_.Join(multiplied);

      WriteRows();
      a_.Advance(a_.Argument(offsetof(Arguments, blocks)), sizeof(AmxSpec::Slots));
    });
    a_.mov(At(a_.Argument(offsetof(Arguments, prefetch))), kPrefetch);
    a_.tilerelease();
  }

 private:
  bool of_bytes() const { return spec_.parts == AmxSpec::kBytes; }

  void ForEachTile(int tiles_down, absl::FunctionRef<void(int down, int across)> body) const {
    for (int down = 0; down < tiles_down; ++down) {
      for (int across = 0; across < tiles_across_; ++across) body(down, across);
    }
  }
  void ClearSums(int tiles_down) {
    ForEachTile(tiles_down, [&](int down, int across) { a_.tilezero(Tmm(SumTile(down, across))); });
  }
  void StoreSums(int tiles_down) {
    ForEachTile(tiles_down, [&](int down, int across) {
      const RegExp first = sums_ + (down * kTileSide * kSumRowBytes + across * kTileRowBytes);
      a_.tilestored(ptr[first + kStrideOfSums], Tmm(SumTile(down, across)));
    });
  }

  // Emits a loop over the vectors of the sums and the totals, on the stack. Changes rax.
  void ForEachSum(absl::FunctionRef<void(Block& b, RegExp sum, RegExp total)> body) {
    a_.mov(eax, kSumBytes);
    a_.WhileAtLeast(kScratch, a_.vector_bytes(), [&] {
      Block::Emit(a_, [&](Block& b) { body(b, sums_ + rax, *totals_ + rax); });
    });
  }

  // Leaves a block's sums on the stack. rax points at its slots.
  void Multiply(int tiles_down) {
    a_.mov(kStrideOfA, At(a_.Argument(offsetof(Arguments, a_stride))));
    a_.mov(kStrideOfB, 4 * spec_.width);
    a_.mov(kStrideOfSums, kSumRowBytes);
    a_.mov(kB, At(a_.Argument(offsetof(Arguments, b))));
    a_.mov(kTap, At(a_.Argument(offsetof(Arguments, taps))));
    if (totals_) a_.mov(kStepsToCarry, serial_steps_);
    ClearSums(tiles_down);

    const auto step = [&] {
      Step(tiles_down);
      if (totals_) Carry(tiles_down);
    };
    a_.Repeat(kTapsLeft, spec_.taps, [&] {
      a_.mov(rax, At(a_.Argument(offsetof(Arguments, blocks))));
      for (int down = 0; down < tiles_down; ++down) {
        a_.mov(kA[down], At(a_.Argument(offsetof(Arguments, a))));
        a_.add(kA[down], qword[rax + offsetof(AmxSpec::Slots, offsets) + 8 * down]);
        a_.add(kA[down], qword[kTap]);
      }
      if (spec_.steps == kGiven) {
        a_.mov(kStepsLeft, At(a_.Argument(offsetof(Arguments, steps))));
        a_.CountDown(kStepsLeft, step);
      } else {
        a_.Repeat(kStepsLeft, spec_.steps, step);
      }
      if (spec_.parts > 1) a_.Advance(kB, PartBytes(spec_.parts - 1) * spec_.width);
      a_.add(kTap, 8);
    });
    StoreSums(tiles_down);
  }

  // Of so many parts of a row of A, or of a column of B.
  int64_t PartBytes(int64_t parts) const {
    return parts == 0 ? 0 : 4 * parts * spec_.steps * spec_.step_words;
  }

  // Each tile is loaded just before its first product, so that it need not wait for the last
  // products of the others.
  void Step(int tiles_down) {
    std::pair loaded(-1, -1);
    for (const std::pair<int, int>& parts : PartsToMultiply(spec_.parts)) {
      ForEachTile(tiles_down, [&](int down, int across) {
        const Tmm sums(SumTile(down, across)), x(TileOfA(down)), y(TileOfB(across));
        if (across == 0 && parts.first != loaded.first) {
          a_.tileloadd(x, ptr[kA[down] + kStrideOfA + PartBytes(parts.first)]);
        }
        if (down == 0 && parts.second != loaded.second) {
          const int64_t offset = PartBytes(parts.second) * spec_.width + across * kTileRowBytes;
          a_.tileloadd(y, ptr[kB + kStrideOfB + offset]);
        }
        of_bytes() ? a_.tdpbusd(sums, x, y) : a_.tdpbf16ps(sums, x, y);
      });
      loaded = parts;
    }
    for (int down = 0; down < tiles_down; ++down) a_.Advance(kA[down], 4 * spec_.step_words);
    a_.Advance(kB, 4 * spec_.step_words * spec_.width);
    if (spec_.prefetch_b != 0) {
      a_.PrefetchAndAdvance({kPrefetch.getIdx()},
                            a_.Argument(offsetof(Arguments, prefetch_stride)));
    }
  }

  // After every few steps the sums move into the totals, which bounds the rounding error.
  void Carry(int tiles_down) {
    Xbyak::Label not_yet;
    a_.dec(kStepsToCarry);
    a_.jnz(not_yet, X86Assembler::T_NEAR);
    a_.mov(kStepsToCarry, serial_steps_);
    StoreSums(tiles_down);
    ClearSums(tiles_down);
    ForEachSum(
        [](Block& b, RegExp sum, RegExp total) { b.Store(total, b.Load(total) + b.Load(sum)); });
    a_.Join(not_yet);
  }

  // The epilogue, for each slot that has a row.
  void WriteRows() {
    const Reg64 slot = rcx, column_terms = rsi, row_term = rdx;
    const int lanes = a_.lanes();
    const auto finish = [&](Block& b, int64_t column) {
      const Vec sum = b.Load(sums_ + slot + 4 * column);
      if (!of_bytes()) return totals_ ? sum + b.Load(*totals_ + slot + 4 * column) : sum;
      Vec terms = b.Load(column_terms + 4 * column);
      if (spec_.has_row_terms != 0) {
        const Vec factor = b.Load(column_terms + 4 * (spec_.width + column));
        terms = b.Apply(Opcode::kAddInt, terms,
                        b.Apply(Opcode::kMulInt, b.Broadcast(row_term), factor));
      }
      const Vec integers = b.Apply(Opcode::kAddInt, sum, terms);
      return keeps_integers_ ? integers : b.Apply(Opcode::kToFloat, integers);
    };

    if (of_bytes()) a_.mov(column_terms, At(a_.Argument(offsetof(Arguments, column_terms))));
    if (spec_.has_row_terms != 0) a_.mov(row_term, At(a_.Argument(offsetof(Arguments, row_terms))));
    Xbyak::Label again;
    a_.Join(again);
    a_.bsf(slot, kRowsLeft);
    a_.imul(slot, slot, kSumRowBytes);
    Block::Emit(a_, [&](Block& b) {
      std::vector<OutputVector> outputs;
      for (int64_t column = 0; column < columns_; column += lanes) {
        const auto count = static_cast<int>(std::min<int64_t>(lanes, columns_ - column));
        outputs.push_back({finish(b, column), 0, column, count});
      }
      epilogue_.Write(b, outputs);
    });
    epilogue_.Advance(1, 0);
    if (spec_.has_row_terms != 0) a_.add(row_term, 4);
    a_.lea(rax, ptr[kRowsLeft - 1]);
    a_.and_(kRowsLeft, rax);
    a_.jnz(again, X86Assembler::T_NEAR);
    if (spec_.has_row_terms != 0) a_.mov(At(a_.Argument(offsetof(Arguments, row_terms))), row_term);
  }

  X86Assembler& a_;
  const AmxSpec& spec_;
  EpilogueEmitter epilogue_;
  bool keeps_integers_;
  int tiles_across_;
  int64_t columns_, serial_steps_;
  RegExp sums_;
  std::optional<RegExp> totals_;  // For a long sum.
};

}  // namespace

void Generate(Assembler& a, const AmxSpec& spec, const EpilogueSpec& epilogue) {
  Generator(X86Assembler::Of(a), spec, epilogue).Emit();
}

}  // namespace quern::cpu_jit
