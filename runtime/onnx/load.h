// Reads ONNX files. Opset differences, local functions and Constant nodes end here.

#ifndef QUERN_RUNTIME_ONNX_LOAD_H_
#define QUERN_RUNTIME_ONNX_LOAD_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "runtime/onnx/model.h"

namespace quern {

struct LoadOptions {
  // Whether an operator, "NAME" or "DOMAIN::NAME", can be run. A model with any that cannot is
  // refused, with a list of them all. Without this function, any operator passes.
  std::function<bool(std::string_view op)> is_supported = nullptr;

  // By name, values for initializers of the main graph, whose stored elements are then not read.
  std::map<std::string_view, BorrowedTensor> initializers = {};

  // For a model in memory:
  std::optional<std::string> folder = {};  // Where its external weights lie; without one, none may.
  bool borrow = false;                     // The bytes outlive the model's constants.
};

// Large weights stay in the file, which is held open, until they are read.
StatusOr<Model> LoadOnnxFile(const std::string& path, const LoadOptions& options);

StatusOr<Model> LoadOnnxBytes(std::string_view bytes, const LoadOptions& options);

}  // namespace quern

#endif  // QUERN_RUNTIME_ONNX_LOAD_H_
