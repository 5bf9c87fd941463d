// What a sample's results should be, by a plain loop in float64.

#ifndef QUERN_PLUGINS_CPU_JIT_TESTS_NAIVE_PRODUCT_H_
#define QUERN_PLUGINS_CPU_JIT_TESTS_NAIVE_PRODUCT_H_

#include <span>
#include <string>
#include <vector>

#include "plugins/cpu_jit/tests/samples.h"

namespace quern::cpu_jit {

struct NaiveResult {
  double sum = 0;
  double magnitude = 0;  // The sum of the terms' magnitudes.
  bool is_whole = true;  // Whether all operands are.
};

std::vector<NaiveResult> NaiveProduct(const Geometry& geometry, const Sample& sample);

// Empty if each result is within `error` times its magnitude, and is exact where it is a sum of
// whole numbers that its type can hold in any order.
std::string FirstMismatch(const Sample& sample, std::span<const NaiveResult> expected,
                          const void* results, double error);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_TESTS_NAIVE_PRODUCT_H_
