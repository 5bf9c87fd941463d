#include "plugins/cpu_jit/microkernels/split.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {
namespace {

constexpr Gpr kCounter = G(0), kFrom = G(3), kTo = G(1), kPartBytes = G(2);

Address PartOfResult(int part) {
  return part == 0 ? Address(kTo) : Address(kTo, 0, kPartBytes, part);
}

// Takes the next part from what is left of a float. The last has yet to be rounded.
Vec TakePart(Vec& rest, bool is_last) {
  if (is_last) return rest;
  Block& b = *rest.block;
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Vec finite = b.Apply(Opcode::kMax, b.Apply(Opcode::kMinNumber, rest, b.Constant(kLargest)),
                             b.Constant(-kLargest));
  const Vec part = finite & b.Bits(0xFFFF'0000);
  rest = rest - part;
  return part;
}

// The nearest bfloat16, with ties to even, in the low half of each lane.
Vec Round(const Vec& x) {
  Block& b = *x.block;
  const Vec half = b.Apply(Opcode::kAddInt, (x >> 16) & b.Bits(1), b.Bits(0x7FFF));
  return (b.Apply(Opcode::kAddInt, x, half) | b.Apply(Opcode::kCompare, x, x, kUnordered)) >> 16;
}

// The lanes of `low` and then those of `high`, rounded.
Vec RoundAndJoin(Isa isa, const Vec& low, const Vec& high) {
  Block& b = *low.block;
  if (isa.Has(Isa::kBf16)) return b.Apply(Opcode::kPackToBfloat16, high, low);

  // Packing saturates to the range of signed words, and goes by 128 bits.
  const auto centred = [&](const Vec& x) {
    return b.Apply(Opcode::kSubInt, Round(x), b.Bits(0x8000));
  };
  const Vec words =
      b.Apply(Opcode::kPackToWords, centred(low), centred(high)) ^ b.Bits(0x8000'8000);
  if (b.lanes() == 4) return words;
  std::vector<uint32_t> order(b.lanes());
  const int half = b.lanes() / 2;
  for (int i = 0; i < b.lanes(); ++i) order[i] = i % half / 2 * 4 + i % 2 + i / half * 2;
  return b.Apply(Opcode::kPermute, b.EachLane(order), words);
}

}  // namespace

void Generate(Assembler& a, const SplitRowsSpec& spec, const EpilogueSpec& /*unused*/) {
  using Arguments = SplitRowsSpec::Arguments;
  const int lanes = a.lanes();
  const Gpr from_row = G(4), to_row = G(5), rows = G(6);

  // Makes up to a vector of words from up to two of floats.
  const auto convert = [&](int floats, int words) {
    Block::Emit(a, [&](Block& b) {
      const auto load = [&](int first) {
        return first < floats ? b.Load(kFrom + 4 * first, std::min(floats - first, lanes))
                              : b.Constant(0);
      };
      Vec low = load(0), high = load(lanes);
      for (int part = 0; part < spec.parts; ++part) {
        const bool is_last = part + 1 == spec.parts;
        const Vec low_part = TakePart(low, is_last), high_part = TakePart(high, is_last);
        b.Store(PartOfResult(part), RoundAndJoin(a.isa(), low_part, high_part), words);
      }
    });
    a.Advance(kFrom, 2 * a.vector_bytes());
    a.Advance(kTo, a.vector_bytes());
  };
  const auto whole = [&] { convert(2 * lanes, lanes); };

  a.Assign(from_row, a.Argument(offsetof(Arguments, from)));
  a.Assign(to_row, a.Argument(offsetof(Arguments, to)));
  a.Assign(rows, a.Argument(offsetof(Arguments, rows)));
  a.Assign(kPartBytes, a.Argument(offsetof(Arguments, part_bytes)));
  a.CountDown(rows, [&] {
    a.Assign(kFrom, from_row);
    a.Assign(kTo, to_row);
    if (spec.floats == kGiven) {
      a.Assign(kCounter, a.Argument(offsetof(Arguments, vectors)));
      a.CountDown(kCounter, whole);
    } else {
      a.Repeat(kCounter, spec.floats / (2 * lanes), whole);
      for (int64_t word = spec.floats / (2 * lanes) * lanes; word < spec.words; word += lanes) {
        convert(static_cast<int>(spec.floats - 2 * word),
                static_cast<int>(std::min<int64_t>(spec.words - word, lanes)));
      }
    }
    a.Add(from_row, a.Argument(offsetof(Arguments, from_row_bytes)));
    a.Add(to_row, a.Argument(offsetof(Arguments, to_row_bytes)));
  });
}

void Generate(Assembler& a, const SplitColumnsSpec& spec, const EpilogueSpec& /*unused*/) {
  using Arguments = SplitColumnsSpec::Arguments;
  const Gpr row_bytes = G(4), pairs = G(5);
  a.Assign(kFrom, a.Argument(offsetof(Arguments, from)));
  a.Assign(kTo, a.Argument(offsetof(Arguments, to)));
  a.Assign(pairs, a.Argument(offsetof(Arguments, pairs)));
  a.Assign(row_bytes, a.Argument(offsetof(Arguments, row_bytes)));
  a.Assign(kPartBytes, a.Argument(offsetof(Arguments, part_bytes)));
  a.CountDown(pairs, [&] {
    a.Assign(kCounter, row_bytes);
    a.WhileAtLeast(kCounter, a.vector_bytes(), [&] {
      Block::Emit(a, [&](Block& b) {
        Vec even = b.Load(kFrom), odd = b.Load(kFrom + row_bytes);
        for (int part = 0; part < spec.parts; ++part) {
          const bool is_last = part + 1 == spec.parts;
          const Vec low = Round(TakePart(even, is_last)), high = Round(TakePart(odd, is_last));
          b.Store(PartOfResult(part), low | high << 16);
        }
      });
      a.Advance(kFrom, a.vector_bytes());
      a.Advance(kTo, a.vector_bytes());
    });
    a.Add(kFrom, row_bytes);
  });
}

}  // namespace quern::cpu_jit
