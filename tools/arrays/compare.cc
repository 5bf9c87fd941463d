#include "tools/arrays/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace quern::tools {
namespace {

// "[0, 17, 3]".
std::string PlaceText(Shape shape, size_t index) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t extent = shape[axis];
    shape[axis] = index % extent;
    index /= extent;
  }
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

}  // namespace

Comparison Compare(const Array& actual, const Array& expected, const Tolerance& tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {absl::StrCat("it is ", actual.TypeText(), " and should be ", expected.TypeText())};
  }
  if (actual.bytes() == expected.bytes()) return {};

  Number largest = 0;
  for (size_t i = 0; i < expected.count(); ++i) {
    if (const Number x = expected[i]; std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  const Tolerance allowed = IsFloat(expected.type()) ? tolerance : Tolerance{};
  const Number floor = allowed.absolute + allowed.of_largest * largest;

  Number error = 0;
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < expected.count(); ++i) {
    const Number got = actual[i];
    const Number want = expected[i];
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    if (const Number difference = std::abs(got - want); std::isfinite(difference)) {
      error = std::max(error, difference);
      if (difference <= floor + allowed.of_element * std::abs(want)) continue;
    }
    if (wrong++ == 0) first = i;
  }

  Comparison result{"", static_cast<double>(largest > 0 ? error / largest : error)};
  if (wrong > 0) {
    result.mismatch = absl::StrCat(
        wrong, " of ", expected.count(), " elements differ; the first, at ",
        PlaceText(expected.shape(), first), ", is ", NumberText(actual[first], actual.type()),
        " and should be ", NumberText(expected[first], expected.type()));
  } else if (expected.type() == QUERN_BITS) {
    result.mismatch = "the bits that pad its rows are not zero";
  }
  return result;
}

}  // namespace quern::tools
