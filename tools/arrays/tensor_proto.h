// ONNX's TensorProto, as in the .pb files of test data.

#ifndef QUERN_TOOLS_ARRAYS_TENSOR_PROTO_H_
#define QUERN_TOOLS_ARRAYS_TENSOR_PROTO_H_

#include <string_view>

#include "tools/arrays/array.h"

namespace quern::tools {

Array ParseTensorProto(std::string_view file);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_TENSOR_PROTO_H_
