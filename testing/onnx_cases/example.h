// Small ONNX models, each written on one line of examples.txt, which explains the notation.

#ifndef QUERN_TESTING_ONNX_CASES_EXAMPLE_H_
#define QUERN_TESTING_ONNX_CASES_EXAMPLE_H_

#include <string>
#include <vector>

#include "tools/arrays/array.h"

namespace quern::onnx_cases {

struct Example {
  std::string line;
  std::string section;
  std::vector<std::string> operators;

  std::string model;  // The bytes of its file.
  std::vector<tools::Array> inputs;

  std::vector<double> samples;  // Evenly spaced elements of the first output.
  std::string refusal;          // Or a part of the error's message.
};

// From the root of the checkout.
std::vector<Example> ReadExamples();

// Varied, small and the same each time, as the examples' tensors are.
tools::Array Patterned(int32_t type, const tools::Shape& shape, size_t phase);

}  // namespace quern::onnx_cases

#endif  // QUERN_TESTING_ONNX_CASES_EXAMPLE_H_
