// Fourier transforms. The reference evaluates their decompositions.

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

void OutputTransform(Case& c, int64_t points) {
  const int64_t signals = c.Pick(1, 3), parts = c.Pick(1, 2);
  const int64_t bins = c.OneOf({points, points / 2 + 1, c.Pick(1, points)});
  const Value x = c.Input({signals, points, parts}, WeightFill(points));
  c.AddSum(points * parts);
  c.Output(c.Op(QUERN_OP_FOURIER, {x}, {signals, bins, 2},
                absl::StrCat("bins=", bins, " inverse=", c.Pick(0, 1))));
}

QUERN_CASES(Fourier, Short, 8) { OutputTransform(c, c.Pick(1, 100)); }

// A power of two, a product of small primes, and a prime.
QUERN_CASES(Fourier, LargeLengths, 3) {
  constexpr int64_t kLengths[] = {2048, 1500, 1009};
  OutputTransform(c, kLengths[c.index() % std::size(kLengths)]);
}

}  // namespace
}  // namespace quern::conformance
