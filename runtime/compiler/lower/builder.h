// Makes a graph of canonical operators out of any operators.
//
// Emitting an operator checks its inputs and attributes, lowers it to canonical ones, and folds
// those whose inputs are constants. Small results are computed at once; a large one becomes a
// lazy constant, computed whenever it is read, so that weights do not stay in memory twice.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_BUILDER_H_
#define QUERN_RUNTIME_COMPILER_LOWER_BUILDER_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/composites/negotiation.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/compiler/lower/random_draw.h"

namespace quern {

namespace ops {
class Emitter;
}

struct BuilderOptions {
  size_t memory_limit = size_t{1} << 40;    // In bytes, for any one tensor.
  const CustomOperators* custom = nullptr;  // Borrowed.
  bool folds_all = false;                   // Even where that takes much time or memory.
  TakesComposite takes_composite = {};      // Without it, every composite is decomposed.
  bool may_fall_back = true;  // Whether what the target declines has somewhere to run.
};

class Builder {
 public:
  explicit Builder(const BuilderOptions& options = {});
  ~Builder();

  StatusOr<ValueId> AddInput(std::string name, ValueType type);
  StatusOr<ValueId> AddConstant(Value constant);

  // Whole numbers, which may vary.
  StatusOr<ValueId> AddShapeTensor(std::string_view name, const TensorType& type,
                                   const Extents& elements);

  // The first `length` of an input along an axis. The first Concat that appends to that part writes
  // into the rest, if it fits.
  StatusOr<ValueId> AddFirstPart(ValueId whole, int axis, Extent length);

  // For the result of such a Concat: the input, and the input with the new part. Else kNoValue.
  std::pair<ValueId, ValueId> GrowthOf(ValueId value) const;

  // Whether it is a constant or a shape tensor, and so can decide a shape.
  bool IsKnown(ValueId value) const;
  StatusOr<Extents> IntegersOf(ValueId known) const;

  // Returns `output_count` values, any of which may be a constant or one that was there before. An
  // input that is left out is kNoValue. Nodes get `name`, and errors begin with it.
  //
  // Where quern/ops.h leaves something to the output's type, the attributes `shape` and `to` say
  // it; windows need neither.
  StatusOr<std::vector<ValueId>> Emit(std::string_view op, const std::vector<ValueId>& inputs,
                                      const Attributes& attributes = {}, size_t output_count = 1,
                                      std::string_view name = "");

  // All that has been added so far.
  const Graph& graph() const;

  // Each random operator has added an input to the graph, after those that were there.
  const std::vector<RandomDraw>& draws() const;

  // Drops the nodes and constants that `outputs` do not need. Values keep their ids. An output may
  // be listed twice, or be an input or a constant.
  Graph Finish(std::vector<ValueId> outputs) &&;

 private:
  const CustomOperators* custom_;
  std::unique_ptr<ops::Emitter> emitter_;
};

// The first output of an operator on constants, as a constant, however much work that takes.
StatusOr<Value> Fold(std::string_view op, const std::vector<Value>& inputs,
                     const Attributes& attributes = {});

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LOWER_BUILDER_H_
