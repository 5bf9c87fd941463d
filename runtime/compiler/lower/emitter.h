// The graph that a Builder is making, as lowerings see it: it takes kernels, and folds them.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_EMITTER_H_
#define QUERN_RUNTIME_COMPILER_LOWER_EMITTER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/ir/graph.h"
#include "runtime/compiler/lower/random_draw.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::ops {

class Emitter;
struct Call;

// A light handle on a value, or on none. Asking anything else of the latter is refused.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Emitter* emitter, ValueId id) : emitter_(emitter), id_(id) {}

  explicit operator bool() const { return id_ != kNoValue; }
  ValueId id() const { return id_; }
  Emitter& emitter() const;

  const ValueType& type() const;
  Type element() const { return type().element; }
  const Extents& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  Extent count() const { return type().count(); }
  Extent dim(int64_t axis) const;  // Negative axes count from the end.
  ConstantPtr constant() const;

 private:
  Emitter* emitter_ = nullptr;
  ValueId id_ = kNoValue;
};

using Tensors = std::vector<Tensor>;

// Whole numbers in float32, none of which is larger in magnitude than `bound`.
struct Addend {
  Tensor floats;
  double bound;
};
using Addends = std::vector<Addend>;

// Real numbers as a model stores them: (bytes - zero) * scale. The last two are float32, and have
// no axis or as many as the bytes. The scale is optional.
struct ScaledBytes {
  Tensor bytes, zero, scale;
};

// Finds out what an operator is, and emits it. Lowerings and decompositions call one another
// through this, so that neither needs to know the other's table.
using Dispatch = std::function<Tensors(const Call& call)>;

class Emitter {
 public:
  // Unless `folds_all`, a fold that takes much time or memory is left to be done at run time.
  Emitter(size_t memory_limit, bool folds_all, Dispatch dispatch,
          std::function<bool()> ask_about_bytes)
      : memory_limit_(memory_limit),
        folds_all_(folds_all),
        dispatch_(std::move(dispatch)),
        ask_about_bytes_(std::move(ask_about_bytes)) {}

  const Dispatch& dispatch() const { return dispatch_; }

  // Whether the target has integer products, so that activations are best kept in bytes. It is
  // asked once, and only of a graph that has any.
  bool MultipliesBytes();

  // Refuses a tensor that is malformed or past the limits.
  void Check(const ValueType& type) const;

  Tensor AddValue(Value value);

  // A constant, unless an element varies. See shape_tensors.h.
  Tensor AddShapeTensor(const ValueType& type, const Extents& elements);
  const Extents* ShapeTensorElements(Tensor x) const;  // Null for any other tensor.

  // The attributes "shape" and "to" go into the node's Signature, and not into the graph.
  Tensors AddKernel(std::string_view op, const Tensors& inputs, Attributes attributes);

  // A node that nothing here can check or fold.
  Tensors AddNode(std::string_view op, const Tensors& inputs, Attributes attributes,
                  const std::vector<ValueType>& outputs);

  // A value's float copy holds its numbers in float32. Reading that, where a cast would bring the
  // numbers back, keeps 16-bit and quantised networks in float32 from layer to layer.
  Tensor FloatCopyOf(Tensor x) { return {this, facts_[x.id()].float_copy}; }
  Tensor WithFloatCopy(Tensor x, Tensor floats);

  // What an int32 value is the exact sum of, where composites/integer_sums.h knows that.
  const Addends& AddendsOf(Tensor x) const { return facts_[x.id()].addends; }
  void SetAddends(Tensor x, Addends addends) { facts_[x.id()].addends = std::move(addends); }

  // What a value was dequantised from, where ops/scaled_bytes.h knows that; else no tensors.
  const ScaledBytes& BytesOf(Tensor x) const { return facts_[x.id()].bytes; }
  void SetBytes(Tensor x, const ScaledBytes& bytes) { facts_[x.id()].bytes = bytes; }

  // 16-bit floats are computed in float32. Widen may give a result as it was before it was
  // narrowed.
  Tensor Widen(Tensor x);
  Tensor WidenRounded(Tensor x);
  Tensor Narrow(Tensor x, Type type);

  // Of a value that is the first part of the input `whole` along `axis`, and may be appended to;
  // or, once it has been, the first part of `grown`.
  struct Room {
    ValueId whole = kNoValue;
    int axis = 0;
    ValueId grown = kNoValue;
  };
  Room& RoomOf(Tensor x) { return facts_[x.id()].room; }

  // The 16-bit value with a Room that Widen has made this one from; else no tensor.
  Tensor HalvesWithRoomOf(Tensor x) { return {this, facts_[x.id()].halves_with_room}; }

  // Names the nodes that follow.
  void BeginSource(std::string_view name) { source_ = name; }

  // An input, for the counter of `count` random numbers that the current source draws.
  Tensor AddCounter(std::optional<uint64_t> start, Extent count);
  const std::vector<RandomDraw>& draws() const { return draws_; }

  Graph& graph() { return graph_; }

 private:
  friend class Tensor;

  struct Facts {
    ValueType type;  // Unlike the graph's copy, this stays where it is.
    ValueId float_copy = kNoValue;
    Addends addends = {};
    ScaledBytes bytes = {};
    Room room = {};
    ValueId halves_with_room = kNoValue;
    Extents elements = {};  // Of a shape tensor.
  };

  // Empty if the kernel is left to run time.
  std::vector<ConstantPtr> Fold(const Signature& node, const Kernel& kernel, const Tensors& inputs);

  size_t memory_limit_;
  bool folds_all_;
  Dispatch dispatch_;
  std::function<bool()> ask_about_bytes_;
  std::optional<bool> multiplies_bytes_;
  Graph graph_;
  std::deque<Facts> facts_;
  std::string source_;
  std::vector<RandomDraw> draws_;
  double folding_budget_ = 1 << 30;  // In multiplications, for the large folds done at once.
};

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_EMITTER_H_
