#include "runtime/executor/host_operators.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "runtime/executor/rows.h"
#include "runtime/executor/sequence.h"
#include "runtime/executor/trips.h"
#include "runtime/reference/refusal.h"
#include "runtime/reference/slice_range.h"

namespace quern {
namespace {

using ops::CheckedAxis;
using ops::CheckedIndex;
using ops::Require;
using ops::RequireOk;

int64_t IntegerAt(const TensorRef& list, int64_t index) {
  const Type type = list.type.element;
  Require(type == Type::kInt64 || type == Type::kInt32, list.type, " must be int32 or int64");
  const void* data = list.host_address();
  return type == Type::kInt64 ? static_cast<const int64_t*>(data)[index]
                              : static_cast<const int32_t*>(data)[index];
}

// One call, with all of its operands on the host.
struct Operands {
  bool Has(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }

  const TensorRef& Input(size_t index, bool is_sequence = false) const {
    Require(Has(index), "an input is missing");
    Require((inputs[index]->type.element == kSequenceType) == is_sequence, "input ", index,
            is_sequence ? " is a tensor, but must be a sequence"
                        : " is a sequence, but must be a tensor");
    return *inputs[index];
  }
  const Sequence& InputSequence() const { return *Input(0, true).sequence; }

  int64_t Integer(size_t index) const {
    Require(Input(index).type.count() == 1, Input(index).type, " must be one integer");
    return IntegerAt(Input(index), 0);
  }

  std::shared_ptr<Result> NewItem(const TensorType& type) const {
    auto item = std::make_shared<Result>();
    RequireOk(queue.Fit(*item, type));
    return item;
  }

  void Insert(Sequence& sequence, int64_t position, const TensorRef& tensor) const {
    const Type type =
        sequence.size() != 0 ? sequence.items()[0]->type.element : tensor.type.element;
    Require(tensor.type.element == type, tensor.type, " cannot join a sequence of ", type);
    CheckSize(sequence.bytes() + tensor.type.bytes());
    auto item = std::make_shared<Result>();
    RequireOk(queue.Assign(*item, tensor));
    sequence.Insert(position, std::move(item));
  }

  void CheckSize(size_t bytes) const {
    if (bytes <= queue.memory_limit()) return;
    ops::Refuse(QUERN_OUT_OF_MEMORY,
                {"the sequence is beyond the memory limit of ", queue.memory_limit(), " bytes"});
  }

  void Give(Sequence sequence) const {
    RequireOk(queue.Fit(*outputs[0], {kSequenceType, {}}));
    outputs[0]->sequence = std::make_shared<const Sequence>(std::move(sequence));
  }

  const Attributes& attributes;
  std::span<const TensorRef* const> inputs;
  std::span<Result* const> outputs;
  Queue& queue;
};

void Identity(const Operands& c) { c.Give(c.InputSequence()); }

void SequenceConstruct(const Operands& c) {
  Sequence sequence;
  for (size_t i = 0; i < c.inputs.size(); ++i) c.Insert(sequence, sequence.size(), c.Input(i));
  c.Give(std::move(sequence));
}

void SequenceInsert(const Operands& c) {
  Sequence sequence = c.InputSequence();
  const int64_t size = sequence.size(), position = c.Has(2) ? c.Integer(2) : size;
  c.Insert(sequence, position == size ? size : CheckedIndex(position, size), c.Input(1));
  c.Give(std::move(sequence));
}

void SequenceErase(const Operands& c) {
  Sequence sequence = c.InputSequence();
  sequence.Erase(CheckedIndex(c.Has(1) ? c.Integer(1) : -1, sequence.size()));
  c.Give(std::move(sequence));
}

void SequenceAt(const Operands& c) {
  const Sequence& sequence = c.InputSequence();
  const Result& item = *sequence.items()[CheckedIndex(c.Integer(1), sequence.size())];
  RequireOk(c.queue.Assign(*c.outputs[0], item));
}

void SequenceLength(const Operands& c) {
  const int64_t size = c.InputSequence().size();
  RequireOk(c.queue.Fit(*c.outputs[0], {Type::kInt64, {}}));
  std::memcpy(c.outputs[0]->host_address(), &size, sizeof(size));
}

void SplitToSequence(const Operands& c) {
  const TensorRef& x = c.Input(0);
  const int axis = CheckedAxis(c.attributes.Int("axis"), x.type.rank());
  const int64_t extent = x.type.shape[axis];
  const bool lists_sizes = c.Has(1) && c.Input(1).type.rank() > 0;
  const int64_t even = c.Has(1) && !lists_sizes ? ops::CheckedCount("split", c.Integer(1)) : 1;
  const int64_t count = lists_sizes ? c.Input(1).type.count() : DivideUp(extent, even);
  c.CheckSize(x.type.bytes() + count * Sequence::kItemOverhead);

  Sequence sequence;
  int64_t start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t size = lists_sizes ? IntegerAt(c.Input(1), i) : std::min(even, extent - start);
    Require(size >= 0 && size <= extent - start, "the sizes do not add up to ", extent);
    TensorType type = x.type;
    type.shape[axis] = size;
    if (!c.Has(1) && c.attributes.Int("keepdims", 1) == 0) {
      type.shape.erase(type.shape.begin() + axis);
    }
    const std::shared_ptr<Result> item = c.NewItem(type);
    Rows(x, axis, start, size).CopyTo(item->host_address());
    sequence.Insert(i, item);
    start += size;
  }
  Require(start == extent, "the sizes do not add up to ", extent);
  c.Give(std::move(sequence));
}

void ConcatFromSequence(const Operands& c) {
  const std::span<const Sequence::Item> items = c.InputSequence().items();
  Require(!items.empty(), "the sequence is empty");
  const bool stacks = c.attributes.Int("new_axis") != 0;
  const TensorType& first = items[0]->type;
  Require(first.rank() + stacks <= QUERN_MAX_RANK, "the result has too many axes");
  const int axis = CheckedAxis(c.attributes.Int("axis"), first.rank() + stacks);
  const auto extent_of = [&](const Result& item) { return stacks ? 1 : item.type.shape[axis]; };

  int64_t extent = 0;
  for (const Sequence::Item& item : items) {
    bool fits = item->type.rank() == first.rank();
    for (int i = 0; fits && i < first.rank(); ++i) {
      fits = item->type.shape[i] == first.shape[i] || (i == axis && !stacks);
    }
    Require(fits, item->type, " cannot be joined to ", first);
    extent += extent_of(*item);
    Require(extent <= ops::kMaxElements, "the result is too long");
  }
  TensorType type = first;
  if (stacks) type.shape.insert(type.shape.begin() + axis, 0);
  type.shape[axis] = extent;
  RequireOk(c.queue.Fit(*c.outputs[0], type));
  int64_t start = 0;
  for (const Sequence::Item& item : items) {
    Rows(*c.outputs[0], axis, start, extent_of(*item)).CopyFrom(item->host_address());
    start += extent_of(*item);
  }
}

// `type` is memory that it may use.
void SliceIndices(const Operands& c, TensorType& type) {
  const Shape& extents = c.attributes.Ints("extents");
  const Shape& steps = c.attributes.Ints("steps");
  Require(c.Input(0).type.count() == std::ssize(extents) &&
              c.Input(1).type.count() == std::ssize(extents) && steps.size() == extents.size(),
          "starts, ends, axes and steps differ in length");
  for (int64_t i = 0; i < std::ssize(extents); ++i) {
    const auto [start, count, step] =
        ops::SliceRangeOf(IntegerAt(c.Input(0), i), IntegerAt(c.Input(1), i), steps[i], extents[i]);
    type.element = Type::kInt64;
    type.shape.assign(1, count);
    RequireOk(c.queue.Fit(*c.outputs[i], type));
    auto* const indices = reinterpret_cast<int64_t*>(c.outputs[i]->host_address());
    for (int64_t j = 0; j < count; ++j) indices[j] = start + j * step;
  }
}

struct SequenceOperator {
  std::string_view op;
  void (*run)(const Operands& c);
};

constexpr SequenceOperator kSequenceOperators[] = {
    {"ConcatFromSequence", ConcatFromSequence},
    {"Identity", Identity},
    {"SequenceAt", SequenceAt},
    {"SequenceConstruct", SequenceConstruct},
    {"SequenceEmpty", [](const Operands& c) { c.Give({}); }},
    {"SequenceErase", SequenceErase},
    {"SequenceInsert", SequenceInsert},
    {"SequenceLength", SequenceLength},
    {"SplitToSequence", SplitToSequence},
};

void RunSequenceOperator(std::string_view op, const Operands& c) {
  if (c.queue.real_time()) {
    ops::Refuse(QUERN_UNSUPPORTED, {"a real-time run cannot allocate a sequence"});
  }
  Require(c.outputs.size() == 1, "it has ", c.outputs.size(), " outputs, but gives 1");
  std::ranges::find(kSequenceOperators, op, &SequenceOperator::op)->run(c);
}

}  // namespace

Status HostOperators::Run(const Call& call, std::span<const TensorRef* const> inputs,
                          std::span<Result* const> outputs, Queue& queue) {
  GrowTo(copies_, inputs.size() + outputs.size());
  inputs_.assign(inputs.begin(), inputs.end());
  outputs_.assign(outputs.begin(), outputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || inputs[i]->side == kHostSide) continue;
    QUERN_TRY(queue.Assign(copies_[i], *inputs[i]));
    inputs_[i] = &copies_[i];
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]->side != kHostSide) outputs_[i] = &copies_[inputs.size() + i];
  }

  const Operands operands = {call.attributes, inputs_, outputs_, queue};
  const bool is_slice = call.op == kSliceIndicesOp;
  const Status status = ops::CatchRefusal([&] {
    is_slice ? SliceIndices(operands, indices_) : RunSequenceOperator(call.op, operands);
  });
  if (!status.ok()) return InContext(status, NodeText(is_slice ? "Slice" : call.op, call.name));

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs_[i] != outputs[i]) QUERN_TRY(queue.Assign(*outputs[i], *outputs_[i]));
  }
  return OkStatus();
}

}  // namespace quern
