// Whether a result is right.

#ifndef QUERN_TOOLS_ARRAYS_COMPARE_H_
#define QUERN_TOOLS_ARRAYS_COMPARE_H_

#include <string>

#include "tools/arrays/array.h"

namespace quern::tools {

// A float may be off by the sum of these. Types, shapes and integers must be equal, and NaN and
// infinities must stand in the same places.
struct Tolerance {
  double absolute = 0;
  double of_element = 0;  // Times the expected element's magnitude.
  double of_largest = 0;  // Times the largest finite magnitude that is expected.
};

struct Comparison {
  std::string mismatch;  // What is wrong, and where; empty if nothing is.
  double error = 0;      // The largest finite difference, over the largest magnitude.

  bool ok() const { return mismatch.empty(); }
};

Comparison Compare(const Array& actual, const Array& expected, const Tolerance& tolerance);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_COMPARE_H_
