// Turns a model's messages into a Model.

#ifndef QUERN_RUNTIME_ONNX_IMPORTER_H_
#define QUERN_RUNTIME_ONNX_IMPORTER_H_

#include "runtime/onnx/load.h"
#include "runtime/onnx/proto.h"
#include "runtime/onnx/tensor_reader.h"

namespace quern::onnx {

// Throws protozero::exception where a message is damaged.
StatusOr<Model> Import(const ModelProto& model, const LoadOptions& options, TensorReader& tensors);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_IMPORTER_H_
