// A graph of one layer for each kind of product in the table, with the numbers that it stands for.

#ifndef QUERN_PLUGINS_CPU_JIT_TESTS_SAMPLES_H_
#define QUERN_PLUGINS_CPU_JIT_TESTS_SAMPLES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/ir/graph.h"
#include "base/ir/window.h"
#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {

// A convolution of two dimensions, or the matrix product that a pointwise one is.
struct Geometry {
  static Geometry Matrix(int64_t rows, int64_t depth, int64_t columns);
  static WindowAxis Axis(int64_t input, int64_t kernel, int64_t stride = 1, int64_t dilation = 1,
                         int64_t pad_begin = 0, int64_t pad_end = 0);

  int64_t terms() const { return window.taps() * window.input_channels / window.groups; }
  int64_t results() const { return window.output_pixels() * window.output_channels; }
  std::string Text() const;

  Window window;
  bool is_matrix = false;
};

// Where a sample's numbers come from. Operands that are floats take them from the two functions.
struct Numbers {
  std::mt19937_64& random;
  std::function<float()> input, weight;
  bool is_varied = true;  // Whether to pick at random among options, such as zero points.
};

// The graph has one input, and one output of float32 or int32.
struct Sample {
  Graph graph;
  std::vector<std::byte> input;

  // What is multiplied, without zero points: [pixel][channel] and [column][channel][tap].
  std::vector<double> x, w;
  std::vector<double> addends;  // For each result, if there are any.
};

// Nothing if a product of the kind's types cannot have this geometry.
std::optional<Sample> MakeSample(const ProductKind& kind, const Geometry& geometry,
                                 const Numbers& numbers);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_TESTS_SAMPLES_H_
