#include "base/ir/operator_table.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

// GCC 12 cannot convert a plain literal inside a constant initializer_list.
using std::string_view_literals::operator""sv;
using enum TypeConstraint;
using Signature = OperatorSchema::Signature;
using AttributeList = std::initializer_list<OperatorSchema::Attribute>;

constexpr quern_attribute_kind kInt = QUERN_ATTRIBUTE_INT, kInts = QUERN_ATTRIBUTE_INTS,
                               kFloat = QUERN_ATTRIBUTE_FLOAT, kFloats = QUERN_ATTRIBUTE_FLOATS,
                               kText = QUERN_ATTRIBUTE_TEXT;
constexpr bool kJumps = true;

constexpr Signature kUnary = {{kT}, {kT}};
constexpr Signature kBinary = {{kT, kT}, {kT}};
constexpr Signature kScatter = {{kT, kInt64, kT}, {kT}};
constexpr Signature kTest = {{kT}, {kBool}};
constexpr Signature kComparison = {{kT, kT}, {kBool}};
constexpr Signature kConversion = {{kT}, {kAny}};
constexpr Signature kQuantization = {{kFloat32, kFloat32}, {kByte}};
constexpr Signature kIntegerProduct = {{kUint8, kInt8, kFloat32, kInt8, kInt32}, {kAny}};
constexpr Signature kNarrowProduct = {{kFloat32, kAny, kAny, kAny}, {kFloat32}};
constexpr Signature kChoice = {{kBool, kT, kT}, {kT}};

constexpr OperatorSchema Elementwise(std::string_view name, Signature signature,
                                     std::optional<Function> function = {},
                                     bool discontinuous = false) {
  return {name, Family::kElementwise, signature, {}, function, discontinuous};
}

// clang-format off
constexpr OperatorSchema kSchemas[] = {
    Elementwise(QUERN_OP_ABS,           kUnary,      Function::kAbs),
    Elementwise(QUERN_OP_CEIL,          kUnary,      Function::kCeil, kJumps),
    Elementwise(QUERN_OP_COS,           kUnary,      Function::kCos),
    Elementwise(QUERN_OP_ERF,           kUnary,      Function::kErf),
    Elementwise(QUERN_OP_EXP,           kUnary,      Function::kExp),
    Elementwise(QUERN_OP_FLOOR,         kUnary,      Function::kFloor, kJumps),
    Elementwise(QUERN_OP_IS_NAN,        kTest,       Function::kIsNan),
    Elementwise(QUERN_OP_LOG,           kUnary,      Function::kLog),
    Elementwise(QUERN_OP_NEG,           kUnary,      Function::kNeg),
    Elementwise(QUERN_OP_NOT,           kUnary,      Function::kNot),
    Elementwise(QUERN_OP_RECIPROCAL,    kUnary,      Function::kReciprocal),
    Elementwise(QUERN_OP_RELU,          kUnary,      Function::kRelu),
    Elementwise(QUERN_OP_ROUND,         kUnary,      Function::kRound, kJumps),
    Elementwise(QUERN_OP_SIGMOID,       kUnary,      Function::kSigmoid),
    Elementwise(QUERN_OP_SIGN,          kUnary,      Function::kSign, kJumps),
    Elementwise(QUERN_OP_SIN,           kUnary,      Function::kSin),
    Elementwise(QUERN_OP_SQRT,          kUnary,      Function::kSqrt),
    Elementwise(QUERN_OP_TANH,          kUnary,      Function::kTanh),
    Elementwise(QUERN_OP_CAST,          kConversion),  // What it does depends on its types.
    Elementwise(QUERN_OP_ADD,           kBinary,     Function::kAdd),
    Elementwise(QUERN_OP_AND,           kBinary,     Function::kAnd),
    Elementwise(QUERN_OP_DIV,           kBinary,     Function::kDiv),
    Elementwise(QUERN_OP_EQUAL,         kComparison, Function::kEqual, kJumps),
    Elementwise(QUERN_OP_LESS,          kComparison, Function::kLess, kJumps),
    Elementwise(QUERN_OP_LESS_OR_EQUAL, kComparison, Function::kLessOrEqual, kJumps),
    Elementwise(QUERN_OP_MAX,           kBinary,     Function::kMax),
    Elementwise(QUERN_OP_MIN,           kBinary,     Function::kMin),
    Elementwise(QUERN_OP_MUL,           kBinary,     Function::kMul),
    Elementwise(QUERN_OP_OR,            kBinary,     Function::kOr),
    Elementwise(QUERN_OP_POW,           kBinary,     Function::kPow),
    Elementwise(QUERN_OP_PRELU,         kBinary,     Function::kPRelu),
    Elementwise(QUERN_OP_SUB,           kBinary,     Function::kSub),
    Elementwise(QUERN_OP_WHERE,         kChoice,     Function::kWhere),

    Elementwise(QUERN_OP_ACOS,          kUnary,      Function::kAcos),
    Elementwise(QUERN_OP_ACOSH,         kUnary,      Function::kAcosh),
    Elementwise(QUERN_OP_ASIN,          kUnary,      Function::kAsin),
    Elementwise(QUERN_OP_ASINH,         kUnary,      Function::kAsinh),
    Elementwise(QUERN_OP_ATAN,          kUnary,      Function::kAtan),
    Elementwise(QUERN_OP_ATANH,         kUnary,      Function::kAtanh),
    Elementwise(QUERN_OP_COSH,          kUnary,      Function::kCosh),
    Elementwise(QUERN_OP_EXPM1,         kUnary,      Function::kExpm1),
    Elementwise(QUERN_OP_LOG1P,         kUnary,      Function::kLog1p),
    Elementwise(QUERN_OP_SINH,          kUnary,      Function::kSinh),
    Elementwise(QUERN_OP_TAN,           kUnary),
    Elementwise(QUERN_OP_MODULO,        kBinary,     {}, kJumps),
    Elementwise(QUERN_OP_REMAINDER,     kBinary,     {}, kJumps),
    Elementwise(QUERN_OP_BITWISE_NOT,   kUnary),
    Elementwise(QUERN_OP_BITWISE_AND,   kBinary),
    Elementwise(QUERN_OP_BITWISE_OR,    kBinary),
    Elementwise(QUERN_OP_BITWISE_XOR,   kBinary),
    Elementwise(QUERN_OP_SHIFT_LEFT,    kBinary),
    Elementwise(QUERN_OP_SHIFT_RIGHT,   kBinary),

    // `exact`, if it is there, says that the sums are whole numbers and must come out so.
    {QUERN_OP_CONV, Family::kProduct, kBinary,
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"group"sv, kInt},
      {"exact"sv, kInt}}},
    {QUERN_OP_BINARY_CONV, Family::kProduct, {{kBits, kBits, kBits}, {kFloat32}},
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"pad_value"sv, kInt}}},
    {QUERN_OP_MAT_MUL, Family::kProduct, kBinary},

    {QUERN_OP_MAX_POOL, Family::kPool, kUnary,
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"kernel_shape"sv, kInts}}},
    {QUERN_OP_AVERAGE_POOL, Family::kPool, kUnary,
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"kernel_shape"sv, kInts},
      {"count_include_pad"sv, kInt}}},
    {QUERN_OP_MAX_POOL_INDICES, Family::kOther, {{kT}, {kInt64}},
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"kernel_shape"sv, kInts}}},

    {QUERN_OP_REDUCE_MAX,  Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_REDUCE_MEAN, Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_REDUCE_MIN,  Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_REDUCE_SUM,  Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_SOFTMAX,     Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_NORMALIZE,   Family::kAlongAxes, kUnary,
     {{"axes"sv, kInts}, {"epsilon"sv, kFloat}, {"centered"sv, kInt}}},
    {QUERN_OP_REDUCE_PRODUCT, Family::kAlongAxes, kUnary, {{"axes"sv, kInts}}},
    {QUERN_OP_ARG_EXTREME, Family::kAlongAxes, {{kT}, {kInt64}},
     {{"axes"sv, kInts}, {"largest"sv, kInt}, {"last"sv, kInt}}, {}, kJumps},
    {QUERN_OP_ACCUMULATE, Family::kOther, kUnary,
     {{"axes"sv, kInts}, {"product"sv, kInt}, {"exclusive"sv, kInt}, {"reverse"sv, kInt}}},
    {QUERN_OP_TOP_K, Family::kOther, {{kT}, {kT, kInt64}},
     {{"axes"sv, kInts}, {"k"sv, kInt}, {"largest"sv, kInt}}},

    {QUERN_OP_RESHAPE, Family::kMovement, kUnary},
    {QUERN_OP_VIEW,    Family::kMovement, kUnary, {{"offset"sv, kInt}, {"strides"sv, kInts}}},
    {kTransposeOp,     Family::kMovement, kUnary, {{"perm"sv, kInts}}},
    {kSliceOp,         Family::kMovement, kUnary, {{"starts"sv, kInts}, {"steps"sv, kInts}}},
    {kExpandOp,        Family::kMovement, kUnary},

    {QUERN_OP_CONCAT,   Family::kAlongAxis, {{kT}, {kT}, /*variadic=*/true}, {{"axis"sv, kInt}}},
    {QUERN_OP_GATHER,   Family::kAlongAxis, {{kT, kIndex}, {kT}},            {{"axis"sv, kInt}}},
    {QUERN_OP_RESAMPLE, Family::kAlongAxis, {{kT, kInt32, kT}, {kT}},        {{"axis"sv, kInt}}},
    {QUERN_OP_PAD,      Family::kPad,       kBinary,                         {{"pads"sv, kInts}}},

    {QUERN_OP_UPDATE_SLICE, Family::kOther, kBinary, {{"axis"sv, kInt}, {"start"sv, kInt}}},
    {QUERN_OP_BIT_CAST, Family::kOther, kConversion},
    {QUERN_OP_FLAT_INDEX, Family::kOther, {{kIndex}, {kInt64}}, {{"extents"sv, kInts}}},
    {QUERN_OP_SCATTER_ROWS, Family::kOther, kScatter, {{"reduction"sv, kText}}},
    {QUERN_OP_POOL_REGIONS, Family::kOther, {{kFloat32, kFloat32, kFloat32, kInt64}, {kFloat32}},
     {{"pooled_shape"sv, kInts}, {"samples"sv, kInt}, {"max"sv, kInt}}},
    {QUERN_OP_NON_ZERO, Family::kOther, {{kBool}, {kInt64, kInt64}}, {{"leaves_rest"sv, kInt}}},
    {QUERN_OP_SELECT_BOXES, Family::kOther,
     {{kFloat32, kFloat32, kFloat32, kFloat32}, {kInt64, kInt64}},
     {{"limit"sv, kInt}, {"leaves_rest"sv, kInt}}},
    {QUERN_OP_DISTINCT_ROWS, Family::kOther, {{kT}, {kInt64, kInt64, kInt64, kInt64}},
     {{"sorted"sv, kInt}}},
    {QUERN_OP_LITERAL, Family::kOther, {{}, {kT}}, {{"values"sv, kInts}}},
    {QUERN_OP_IOTA, Family::kOther, {{}, {kT}}},
    {QUERN_OP_NOISE, Family::kOther, {{kInt64}, {kFloat32}}},
    {QUERN_OP_BINARIZE, Family::kBinarize, {{kFloat32, kFloat32, kBool}, {kBits}},
     {{"inclusive"sv, kInt}}, {}, kJumps},

    {QUERN_OP_ATTENTION, Family::kComposite, {{kT, kT, kT, kT, kBool, kInt32}, {kT}},
     {{"scale"sv, kFloat}, {"softcap"sv, kFloat}, {"fill"sv, kFloat}, {"lower"sv, kInt},
      {"upper"sv, kInt}, {"zero_empty_rows"sv, kInt}}},
    {QUERN_OP_RNN, Family::kComposite, {{kT, kT, kT, kT, kInt32, kT}, {kT, kT}},
     {{"direction"sv, kText}, {"clip"sv, kFloat}, {"activation_kinds"sv, kInts},
      {"activation_alpha"sv, kFloats}, {"activation_beta"sv, kFloats}}},
    {QUERN_OP_GRU, Family::kComposite, {{kT, kT, kT, kT, kInt32, kT, kT}, {kT, kT}},
     {{"direction"sv, kText}, {"clip"sv, kFloat}, {"activation_kinds"sv, kInts},
      {"activation_alpha"sv, kFloats}, {"activation_beta"sv, kFloats},
      {"linear_before_reset"sv, kInt}}},
    {QUERN_OP_LSTM, Family::kComposite, {{kT, kT, kT, kT, kInt32, kT, kT, kT}, {kT, kT, kT}},
     {{"direction"sv, kText}, {"clip"sv, kFloat}, {"activation_kinds"sv, kInts},
      {"activation_alpha"sv, kFloats}, {"activation_beta"sv, kFloats}, {"input_forget"sv, kInt}}},
    {QUERN_OP_PROJECTED_LSTM, Family::kComposite,
     {{kT, kT, kT, kT, kInt32, kT, kT, kT}, {kT, kT, kT}},
     {{"direction"sv, kText}, {"clip"sv, kFloat}, {"activation_kinds"sv, kInts},
      {"activation_alpha"sv, kFloats}, {"activation_beta"sv, kFloats}, {"input_forget"sv, kInt}}},
    Elementwise(QUERN_OP_QUANTIZE, kQuantization, Function::kQuantizeUint8, kJumps),
    {QUERN_OP_QUANTIZATION_OF, Family::kComposite, {{kFloat32}, {kFloat32, kFloat32}}},
    {QUERN_OP_INTEGER_CONV, Family::kComposite, kIntegerProduct,
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"group"sv, kInt}}},
    {QUERN_OP_INTEGER_MAT_MUL, Family::kComposite, kIntegerProduct},
    {QUERN_OP_GATHER_ELEMENTS, Family::kComposite, {{kT, kIndex}, {kT}}, {{"axis"sv, kInt}}, {},
     kJumps},
    {QUERN_OP_SCATTER_ELEMENTS, Family::kComposite, kScatter,
     {{"axis"sv, kInt}, {"reduction"sv, kText}}, {}, kJumps},
    {QUERN_OP_GRID_SAMPLE, Family::kComposite, kBinary,
     {{"mode"sv, kText}, {"padding_mode"sv, kText}, {"align_corners"sv, kInt}}, {}, kJumps},
    {QUERN_OP_NARROW_MAT_MUL, Family::kComposite, kNarrowProduct,
     {{"bits"sv, kInt}, {"block_size"sv, kInt}, {"zero"sv, kInt}, {"transposed"sv, kInt},
      {"may_quantize"sv, kInt}}},
    {QUERN_OP_NARROW_CONV, Family::kComposite, kNarrowProduct,
     {{"strides"sv, kInts}, {"dilations"sv, kInts}, {"pads"sv, kInts}, {"group"sv, kInt},
      {"zero"sv, kInt}}},
    {QUERN_OP_NARROW_GATHER, Family::kComposite, {{kIndex, kAny, kAny, kAny}, {kFloat32}},
     {{"bits"sv, kInt}, {"block_size"sv, kInt}, {"zero"sv, kInt}}},
    {QUERN_OP_FOURIER, Family::kComposite, kUnary, {{"bins"sv, kInt}, {"inverse"sv, kInt}}},
};
// clang-format on

// Passes look up every node many times.
constexpr auto kByName = [] {
  std::array<const OperatorSchema*, std::size(kSchemas)> sorted = {};
  for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = &kSchemas[i];
  std::ranges::sort(sorted, {}, &OperatorSchema::name);
  return sorted;
}();

bool HasKind(const AttributeValue& value, quern_attribute_kind kind) {
  switch (kind) {
    case kInt:
      return std::holds_alternative<int64_t>(value);
    case kInts:
      return std::holds_alternative<std::vector<int64_t>>(value);
    case kFloat:
      return std::holds_alternative<float>(value);
    case kFloats:
      return std::holds_alternative<std::vector<float>>(value);
    case kText:
      return std::holds_alternative<std::string>(value);
  }
  return false;
}

// The first kT that is met sets `t`.
bool Satisfies(Type type, TypeConstraint constraint, std::optional<Type>& t) {
  switch (constraint) {
    case kT:
      if (!t) t = type;
      return type == t;
    case kAny:
      return true;
    case kIndex:
      return type == Type::kInt32 || type == Type::kInt64;
    case kFloat32:
      return type == Type::kFloat32;
    case kByte:
      return type == Type::kInt8 || type == Type::kUint8;
    case kInt8:
      return type == Type::kInt8;
    case kUint8:
      return type == Type::kUint8;
    case kInt32:
      return type == Type::kInt32;
    case kInt64:
      return type == Type::kInt64;
    case kBool:
      return type == Type::kBool;
    case kBits:
      return type == Type::kBits;
  }
  return false;
}

// `role` is "input" or "output". The last constraint stands for any further values.
std::string TypeViolation(const Graph& graph, std::string_view role,
                          std::span<const ValueId> values,
                          std::span<const TypeConstraint> constraints, std::optional<Type>& t) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == kNoValue) continue;
    const Type type = graph.type(values[i]).element;
    if (ElementSize(type) == 0) {
      return absl::StrCat("the type numbered ", static_cast<int>(type), " is unknown");
    }
    if (!Satisfies(type, constraints[std::min(i, constraints.size() - 1)], t)) {
      return absl::StrCat(role, " ", i, " cannot be ", TypeName(type));
    }
  }
  return "";
}

}  // namespace

bool OperatorSchema::Knows(const quern::Attribute& attribute) const {
  const Attribute* known = std::ranges::find(attributes, attribute.name, &Attribute::name);
  return known != attributes.end() && HasKind(attribute.value, known->kind);
}

std::span<const OperatorSchema> OperatorSchemas() { return kSchemas; }

const OperatorSchema* FindSchema(std::string_view op) {
  const auto found = std::ranges::lower_bound(kByName, op, {}, &OperatorSchema::name);
  return found != kByName.end() && (*found)->name == op ? *found : nullptr;
}

Family FamilyOf(std::string_view op) {
  const OperatorSchema* schema = FindSchema(op);
  return schema != nullptr ? schema->family : Family::kOther;
}

bool IsDiscontinuous(std::string_view op) {
  const OperatorSchema* schema = FindSchema(op);
  return schema != nullptr && schema->discontinuous;
}

std::string SchemaViolation(const Graph& graph, const Node& node) {
  const OperatorSchema* schema = FindSchema(node.op);
  if (schema == nullptr) return "";
  for (const Attribute& attribute : node.attributes) {
    if (schema->Knows(attribute)) continue;
    return absl::StrCat("the attribute \"", attribute.name, "\" is unknown, or of another kind");
  }
  const auto& [inputs, outputs, variadic] = schema->signature;
  for (size_t i = inputs.size(); !variadic && i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) return absl::StrCat("input ", i, " is unknown");
  }
  if (node.outputs.size() != outputs.size()) {
    return absl::StrCat("it has ", node.outputs.size(), " outputs, not ", outputs.size());
  }
  std::optional<Type> t;
  const std::string violation = TypeViolation(graph, "input", node.inputs, inputs, t);
  return violation.empty() ? TypeViolation(graph, "output", node.outputs, outputs, t) : violation;
}

}  // namespace quern
