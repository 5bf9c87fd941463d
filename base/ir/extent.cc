#include "base/ir/extent.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/ir/symbols.h"

namespace quern {
namespace {

Symbols* SymbolsOf(Extent a, Extent b) {
  Symbols* first = a.symbols();
  return first != nullptr ? first : b.symbols();
}

// Fixes what would overflow.
Extent SaturatingProduct(Extent a, Extent b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a.hint(), b.hint(), &product)) return a * b;
  return Product(std::array<int64_t, 2>{a, b});
}

}  // namespace

const Polynomial* Extent::polynomial() const {
  const Formula* current = formula_ != nullptr ? formula_->current.load() : nullptr;
  return current != nullptr ? current->polynomial : nullptr;
}

int64_t Extent::Evaluate(Variables variables) const {
  const Polynomial* current = polynomial();
  return current != nullptr ? current->At(variables).value() : hint_;
}

Symbols* Extent::symbols() const { return varies() ? formula_->symbols : nullptr; }

void Extent::Fix() const {
  if (Symbols* owner = symbols()) {
    const std::unique_lock lock = owner->Lock();
    owner->Fix(*this);
  }
}

Extent Extent::Combine(char op, Extent a, Extent b) {
  if (Symbols* owner = SymbolsOf(a, b)) {
    const std::unique_lock lock = owner->Lock();
    return owner->Combine(op, a, b);
  }
  const int64_t x = a.hint_, y = b.hint_;
  return op == '+' ? x + y : op == '-' ? x - y : op == '*' ? x * y : op == '/' ? x / y : x % y;
}

void Extent::GuardOrder(Extent a, Extent b) {
  if (Symbols* owner = SymbolsOf(a, b)) {
    const std::unique_lock lock = owner->Lock();
    owner->GuardOrder(a, b);
  }
}

bool Unify(Extent a, Extent b) {
  if (a.hint() != b.hint()) return a.hint() < b.hint() ? !(a < b) : !(b < a);
  if (Symbols* owner = a == b ? nullptr : SymbolsOf(a, b)) {
    const std::unique_lock lock = owner->Lock();
    owner->Equate(a, b);
  }
  return true;
}

bool Divides(Extent divisor, Extent dividend) {
  if (dividend.hint() % divisor.hint() != 0) return false;
  if (SymbolsOf(divisor, dividend) == nullptr) return true;
  return PolynomialOf(dividend).DividedBy(PolynomialOf(divisor)).second == 0;
}

bool Extents::varies() const { return std::ranges::any_of(*this, &Extent::varies); }

Shape Extents::hints() const {
  Shape shape(size());
  std::ranges::transform(*this, shape.begin(), &Extent::hint);
  return shape;
}

std::string Extents::Text() const { return "[" + absl::StrJoin(hints(), ", ") + "]"; }

Shape Extents::At(Variables variables) const {
  Shape shape(size());
  std::ranges::transform(*this, shape.begin(), [&](Extent extent) { return extent.At(variables); });
  return shape;
}

Extents Extents::Part(size_t begin, size_t end) const {
  end = std::min(end, size());
  return {this->begin() + std::min(begin, end), this->begin() + end};
}

bool Unify(const Extents& a, const Extents& b) {
  return std::ranges::equal(a, b, [](Extent x, Extent y) { return Unify(x, y); });
}

Extents AsShapeOfValue(Extents shape) {
  for (const Extent extent : shape) {
    if (extent < 2) extent.Fix();
  }
  for (Extent& extent : shape) {
    if (!extent.varies()) extent = extent.hint();
  }
  return shape;
}

Extent extent_internal::Product(const Extents& extents) {
  Extent product = 1;
  for (const Extent extent : extents) product = SaturatingProduct(product, extent);
  return product;
}

Extents extent_internal::DenseStrides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = SaturatingProduct(strides[axis], shape[axis]);
  }
  return strides;
}

Extent ValueType::bytes() const {
  if (element != Type::kBits || shape.empty()) {
    return SaturatingProduct(count(), ElementSize(element));
  }
  const int64_t bits = shape.back();
  return SaturatingProduct(Product(shape.Part(0, shape.size() - 1)), bits / 8 + (bits % 8 != 0));
}

}  // namespace quern
