#include "runtime/compiler/lower/emitter.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "runtime/cancellation.h"
#include "runtime/compiler/lower/lazy_constant.h"
#include "runtime/compiler/lower/shape_tensors.h"
#include "runtime/reference/kernels/elements.h"

namespace quern::ops {
namespace {

// Far more than models have. It bounds what unrolling a recurrence can take.
constexpr size_t kMaxValues = size_t{1} << 21;

bool IsHalf(Type type) { return type == Type::kFloat16 || type == Type::kBfloat16; }

}  // namespace

Emitter& Tensor::emitter() const {
  Require(id_ != kNoValue, "an input is missing");
  return *emitter_;
}

const ValueType& Tensor::type() const { return emitter().facts_[id_].type; }
Extent Tensor::dim(int64_t axis) const { return shape()[CheckedAxis(axis, rank())]; }
ConstantPtr Tensor::constant() const { return emitter().graph_.constant(id_); }

bool Emitter::MultipliesBytes() {
  if (!multiplies_bytes_) multiplies_bytes_ = ask_about_bytes_();
  return *multiplies_bytes_;
}

void Emitter::Check(const ValueType& type) const {
  if (ElementSize(type.element) == 0) {
    Unsupported("the type numbered ", static_cast<int>(type.element));
  }
  Require(type.rank() <= QUERN_MAX_RANK, type, " has more than ", QUERN_MAX_RANK, " axes");
  Require(type.element != Type::kBits || type.rank() > 0, "packed bits need an axis");
  Extent count = 1;
  for (const Extent extent : type.shape) {
    Require(extent >= 0, "the shape ", type.shape, " has a negative extent");
    count = Product(Extents{count, std::max<Extent>(extent, 1)});
  }
  if (count > kMaxElements || type.bytes() > std::min<size_t>(memory_limit_, 8 * kMaxElements)) {
    Refuse(QUERN_OUT_OF_MEMORY,
           {"a tensor of ", type, " is beyond the memory limit of ",
            static_cast<int64_t>(std::min<size_t>(memory_limit_, kMaxElements)), " bytes"});
  }
}

Tensor Emitter::AddValue(Value value) {
  RequireOk(CheckCancelled());
  Check(value.type);
  value.type.shape = AsShapeOfValue(std::move(value.type.shape));
  Require(value.constant == nullptr || value.constant->size() == value.type.bytes(),
          "the constant \"", value.name, "\" does not have the size of ", value.type);
  if (facts_.size() == kMaxValues) {
    Refuse(QUERN_OUT_OF_MEMORY, {"the graph is beyond the limit of ", kMaxValues, " values"});
  }
  facts_.push_back({value.type});
  return {this, graph_.AddValue(std::move(value))};
}

Tensor Emitter::AddShapeTensor(const ValueType& type, const Extents& elements) {
  if (!elements.varies()) {
    Check(type);
    std::vector<std::byte> bytes(type.bytes());
    Store<int64_t>(elements.hints(), type.element, bytes.data());
    return AddValue({"", type, MakeConstant(std::move(bytes))});
  }
  const Tensor x = AddNode(QUERN_OP_LITERAL, {}, {{"values", elements}}, {type})[0];
  facts_[x.id()].elements = elements;
  return x;
}

const Extents* Emitter::ShapeTensorElements(Tensor x) const {
  const Extents& elements = facts_[x.id()].elements;
  return elements.empty() ? nullptr : &elements;
}

Tensors Emitter::AddKernel(std::string_view op, const Tensors& inputs, Attributes attributes) {
  std::optional<Extents> shape;
  if (attributes.Has("shape")) shape = AsShapeOfValue(attributes.ExtentsOf("shape"));
  const auto to = static_cast<Type>(CheckedCount("to", attributes.Int("to"), 0));
  attributes.Erase("shape");
  attributes.Erase("to");

  Signature node = {op, {}, attributes, shape ? &*shape : nullptr, to};
  for (const Tensor input : inputs) node.inputs.push_back(input ? &input.type() : nullptr);
  Kernel kernel = FindKernel(op)->prepare(node);
  for (ValueType& type : kernel.outputs) {
    Check(type);
    type.shape = AsShapeOfValue(std::move(type.shape));
  }
  const std::vector<ValueType> types = kernel.outputs;

  if (const std::optional<Extents> elements = FoldShapeTensors(node, inputs, types[0])) {
    return {AddShapeTensor(types[0], *elements)};
  }
  const Constants folded = Fold(node, kernel, inputs);
  if (folded.empty()) return AddNode(op, inputs, std::move(attributes), types);
  Tensors outputs;
  for (size_t i = 0; i < types.size(); ++i)
    outputs.push_back(AddValue({source_, types[i], folded[i]}));
  return outputs;
}

Constants Emitter::Fold(const Signature& node, const Kernel& kernel, const Tensors& inputs) {
  double written = 0, read = 0, fetched = 0;  // In elements.
  for (const ValueType& type : kernel.outputs) written += static_cast<double>(type.count().hint());
  if (written == 0) return Compute(kernel, {});
  if (node.varies()) return {};

  Constants constants;
  for (const Tensor input : inputs) {
    constants.push_back(input ? input.constant() : nullptr);
    if (!input) continue;
    if (constants.back() == nullptr) return {};
    read += static_cast<double>(input.count());
    if (constants.back()->resident() == nullptr) fetched += static_cast<double>(input.count());
  }
  if (node.op == QUERN_OP_RESHAPE) return {constants[0]};

  constexpr double kSmall = 4096;
  const double work = read + written * static_cast<double>(kernel.work_per_element);
  if (written <= kSmall && fetched <= 4 * kSmall && work <= 256 * kSmall) {
    return Compute(kernel, constants);
  }

  // A constant that is much larger than what it is made from is better made at run time.
  if (!folds_all_ && written > std::max(1024 * kSmall, 4 * read)) return {};
  if (kernel.outputs.size() == 1 && !WouldBeCostly(kernel, constants)) {
    return {MakeLazyConstant(node, std::move(constants))};
  }
  const double charge = work + 8 * written;  // Results stay in memory.
  if (!folds_all_ && charge > folding_budget_) return {};
  folding_budget_ -= charge;
  return Compute(kernel, constants);
}

Tensors Emitter::AddNode(std::string_view op, const Tensors& inputs, Attributes attributes,
                         const std::vector<ValueType>& outputs) {
  Node node = {std::string(op), source_, {}, {}, std::move(attributes)};
  for (const Tensor input : inputs) node.inputs.push_back(input.id());
  Tensors results;
  for (const ValueType& type : outputs) {
    results.push_back(AddValue({source_, type, nullptr}));
    node.outputs.push_back(results.back().id());
  }
  graph_.nodes.push_back(std::move(node));
  return results;
}

Tensor Emitter::WithFloatCopy(Tensor x, Tensor floats) {
  if (floats.element() == Type::kFloat32) facts_[x.id()].float_copy = floats.id();
  return x;
}

Tensor Emitter::Widen(Tensor x) {
  if (!x || !IsHalf(x.element())) return x;
  if (!FloatCopyOf(x)) WithFloatCopy(x, WidenRounded(x));
  if (RoomOf(x).whole != kNoValue) facts_[FloatCopyOf(x).id()].halves_with_room = x.id();
  return FloatCopyOf(x);
}

Tensor Emitter::WidenRounded(Tensor x) {
  if (!x || !IsHalf(x.element())) return x;
  return AddKernel(QUERN_OP_CAST, {x}, {{"to", QUERN_FLOAT32}})[0];
}

Tensor Emitter::Narrow(Tensor x, Type type) {
  if (!IsHalf(type) || x.element() != Type::kFloat32) return x;
  if (const Tensor halves = HalvesWithRoomOf(x); halves && halves.element() == type) return halves;
  return WithFloatCopy(AddKernel(QUERN_OP_CAST, {x}, {{"to", static_cast<int64_t>(type)}})[0], x);
}

// Nodes of one name share a generator, and so take different numbers from it.
Tensor Emitter::AddCounter(std::optional<uint64_t> start, Extent count) {
  const std::string description = absl::StrCat(start.value_or(0), " ", source_);
  draws_.push_back({HashedConstantId(std::as_bytes(std::span(description))), start, count});
  const Tensor counter = AddValue({source_, {Type::kInt64, {}}, nullptr});
  graph_.inputs.push_back(counter.id());
  return counter;
}

}  // namespace quern::ops
