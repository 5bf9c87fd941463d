#include "testing/conformance/case.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace quern::conformance {
namespace {

constexpr double kSingleEpsilon = std::numeric_limits<float>::epsilon();
constexpr double kHalfEpsilon = 1.0 / 1024;
constexpr double kBfloatEpsilon = 1.0 / 128;

double ToEightBits(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::trunc(fraction * 256), exponent - 8);
}

// The result borrows from `attribute`, which is also spelled out at the end of `text`.
quern_attribute Export(const Attribute& attribute, std::string& text) {
  constexpr int32_t kKinds[] = {QUERN_ATTRIBUTE_INT, QUERN_ATTRIBUTE_FLOAT, QUERN_ATTRIBUTE_TEXT,
                                QUERN_ATTRIBUTE_INTS, QUERN_ATTRIBUTE_FLOATS};
  quern_attribute exported = {sizeof exported, attribute.name.c_str(),
                              kKinds[attribute.value.index()], 1, nullptr};
  absl::StrAppend(&text, " ", attribute.name, "=");
  std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_scalar_v<T>) {
          exported.values = &value;
        } else {
          exported.count = value.size();
          exported.values = value.data();
        }
        if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string>) {
          absl::StrAppend(&text, value);
        } else {
          absl::StrAppend(&text, "[", absl::StrJoin(value, ","), "]");
        }
      },
      attribute.value);
  return exported;
}

std::vector<int32_t> IdsOf(const std::vector<Value>& values) {
  std::vector<int32_t> ids;
  ids.reserve(values.size());
  for (const Value& value : values) ids.push_back(value.id);
  return ids;
}

}  // namespace

Case::Case(std::seed_seq& seed, int index, Arithmetic arithmetic, int round)
    : random_(seed), round_random_(round), index_(index), round_(round), arithmetic_(arithmetic) {}

// The standard's distributions differ between libraries, and a seed should mean one case anywhere.
int64_t Case::Pick(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
}

int64_t Case::Free(int64_t low, int64_t high) {
  Shape rounds(kRounds);
  do {
    // Often small, where kernels have only their tails to do.
    for (int64_t& extent : rounds) extent = Pick(low, OneIn(4) ? std::min(low + 6, high) : high);
  } while (rounds[0] == rounds[1]);
  varies_ = true;
  return rounds[round_];
}

Array Case::Draw(const Shape& shape, const Fill& fill, int32_t type) {
  const double step = tools::IsFloat(type) ? fill.step : 1;
  const double low = type == QUERN_BOOL && fill.low < 0 ? 0 : fill.low;
  Array array(type, shape);
  for (size_t i = 0; i < array.count(); ++i) {
    const double unit = static_cast<double>(random_() >> 11) * 0x1p-53;
    double x = step > 0 ? low + step * std::floor(unit * (std::floor((fill.high - low) / step) + 1))
                        : low + unit * (fill.high - low);
    if (low == fill.high) x = low;  // It may be infinite.
    if (type == QUERN_BITS && low < fill.high) x = unit - 0.5;
    if (!fill.specials.empty() && OneIn(2)) x = fill.specials[random_() % fill.specials.size()];
    // Comparisons and Floor give one answer only if storing their inputs changes nothing.
    if (arithmetic_.half && tools::IsFloat(type)) x = static_cast<_Float16>(x);
    if (arithmetic_.bfloat && tools::IsFloat(type)) x = ToEightBits(x);
    array.Set(i, x);
  }
  return array;
}

Value Case::List(const Value& value, const std::string& definition) {
  absl::StrAppend(&listing_, "  %", value.id, " ", quern_type_name(value.type), " ",
                  tools::ShapeText(value.shape), " = ", definition, "\n");
  return value;
}

Value Case::Input(const Shape& shape, const Fill& fill, int32_t type) {
  const std::string name = absl::StrCat("in", inputs_.size());
  // What is drawn afterwards must not depend on a free extent.
  if (varies()) std::swap(random_, round_random_);
  inputs_.push_back(Draw(shape, fill, type));
  if (varies()) std::swap(random_, round_random_);
  return List({builder_.Input(name, type, varies() ? Shape(shape.size(), -1) : shape), type, shape},
              name);
}

Value Case::Constant(const Shape& shape, const Fill& fill, int32_t type) {
  const Array array = Draw(shape, fill, type);
  return List({builder_.Constant(array.tensor()), type, shape},
              array.count() == 1 ? tools::NumberText(array[0], type) : "constant");
}

Value Case::Ints(const Shape& values) {
  return List({builder_.Ints(values), QUERN_INT64, {std::ssize(values)}}, ListText(values));
}

Value Case::Op(const std::string& op, const std::vector<Value>& inputs, const Shape& shape,
               const std::string& attributes, int32_t type) {
  const std::vector<int32_t> ids = IdsOf(inputs);
  return List({builder_.Op(op, ids, attributes),
               type != QUERN_TYPE_UNKNOWN ? type : inputs.back().type, shape},
              absl::StrCat(op, "(%", absl::StrJoin(ids, ", %"), ") ", attributes));
}

std::vector<Value> Case::Node(const std::string& op, const std::vector<Value>& inputs,
                              const std::vector<Shape>& shapes,
                              const std::vector<Attribute>& attributes) {
  const std::vector<int32_t> ids = IdsOf(inputs);
  std::string definition = absl::StrCat(op, "(%", absl::StrJoin(ids, ", %"), ")");
  std::vector<quern_attribute> exported(attributes.size());
  std::vector<const quern_attribute*> pointers(attributes.size());
  for (size_t i = 0; i < attributes.size(); ++i) {
    exported[i] = Export(attributes[i], definition);
    pointers[i] = &exported[i];
  }
  std::vector<int32_t> results(shapes.size(), QUERN_NO_VALUE);
  const quern_node node = {sizeof node,    op.c_str(),      nullptr,
                           ids.size(),     ids.data(),      results.size(),
                           results.data(), pointers.size(), pointers.data()};
  quern_builder_node(builder_.get(), &node, results.data());

  std::vector<Value> values(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    values[i] =
        List({results[i], QUERN_FLOAT32, shapes[i]}, i == 0 ? definition : "its next result");
  }
  return values;
}

void Case::Output(const Value& value) {
  const std::string name = absl::StrCat("out", outputs_++);
  builder_.Output(name, value.id);
  absl::StrAppend(&listing_, "  ", name, " = %", value.id, "\n");
}

void Case::AddRoundings(double single, double half) {
  single_roundings_ += single;
  half_roundings_ += half;
}

void Case::AddSum(int64_t terms) {
  sums_ = true;
  AddRoundings(4 + 2 * std::sqrt(terms), 2);
}

tools::Tolerance Case::tolerance() const {
  if (exact_) return {};
  if (bound_ > 0 && !arithmetic_.half) return {.of_largest = bound_};
  const double half_epsilon = arithmetic_.bfloat ? kBfloatEpsilon : kHalfEpsilon;
  const double error =
      kSingleEpsilon * single_roundings_ + (arithmetic_.half ? half_epsilon * half_roundings_ : 0);
  // The error of a sum follows its terms, of which the largest result tells more than its own.
  return {error * magnitude_, sums_ ? 0 : error, (sums_ ? error : 0) + bound_};
}

std::string ListText(const Shape& values) {
  return absl::StrCat("[", absl::StrJoin(values, ","), "]");
}

int64_t Product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

}  // namespace quern::conformance
