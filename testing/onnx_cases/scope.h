// Which of ONNX's node tests quern means to pass. The files decide that, and not the runtime.

#ifndef QUERN_TESTING_ONNX_CASES_SCOPE_H_
#define QUERN_TESTING_ONNX_CASES_SCOPE_H_

#include <string_view>

namespace quern::onnx_cases {

// Whether it is a test of inference, and all of the model's inputs and outputs are tensors of
// float16, float32, float64, bool or integers of 8 to 64 bits.
bool InScope(std::string_view test_name, std::string_view model_bytes);

// Whether its expected outputs are one draw of many that would be right.
bool IsRandom(std::string_view test_name);

}  // namespace quern::onnx_cases

#endif  // QUERN_TESTING_ONNX_CASES_SCOPE_H_
