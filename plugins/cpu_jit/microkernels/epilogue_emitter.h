// Emits the end of every kernel: the fused expression, and the stores.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/ir/bytes.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"
#include "plugins/cpu_jit/microkernels/range_emitter.h"

namespace quern::cpu_jit {

// A vector of results, and its place relative to the epilogue's pointers.
struct OutputVector {
  Vec value;
  int64_t row, column;
  int count;
};

// The EpiloguePointers are the first of the kernel's arguments. All of this may change kScratch and
// G(4) to G(10).
class EpilogueEmitter {
 public:
  // Comes before all else in a kernel.
  EpilogueEmitter(Assembler& assembler, const EpilogueSpec& spec);

  // A block writes its rows in order. With `accumulate`, what the output holds is added to the
  // results first.
  void Write(Block& block, std::span<const OutputVector> outputs, bool accumulate = false);

  // Moves on by the given `row_bytes`, between two writes of a block and for the rest of it.
  void SkipGivenRow(Block& block);

  // Comes between any two blocks that write.
  void Advance(int64_t rows, int64_t columns);

  // Emits a body that advances by `columns`, which may be kGiven, and then goes to the next row.
  void AlongRow(int64_t columns, Assembler::Body body);

  // Prefetches the next results' cache lines, and their operands'. Changes kScratch alone.
  void Prefetch(int64_t rows, int64_t columns);

 private:
  // Tensors are numbered as in RowBytes, and offsets are in bytes.
  int tensors() const { return spec_.tensors(); }
  int64_t OffsetOf(int tensor, const OutputVector& output) const;
  Address AddressOf(int tensor, const OutputVector& output) const;

  void LoadPointers();
  Vec LoadOperand(Block& block, int operand, const OutputVector& output);
  void WriteBundle(Block& block, std::span<const OutputVector> bundle, const Vec& results);
  void StoreBytes(Block& block, std::span<const OutputVector> bundle,
                  const PackedBytes& bytes) const;

  Assembler& a_;
  const EpilogueSpec& spec_;
  std::optional<RangeEmitter> range_;
  bool has_given_rows_ = false;  // The pointers then move from row to row.
  bool has_pointers_ = false;
  int64_t row_ = 0;                                      // That they have moved to.
  std::map<std::tuple<int, int64_t, int>, Vec> loaded_;  // So that rows share a bias.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_
