#include "integrations/onnxruntime/runner.h"

#include <cstring>

namespace quern::ort {
namespace {

// One that chooses a branch, as in a merged decoder, decides shapes at no cost.
bool IsFlag(const Tensor& input) {
  return input.type() == QUERN_BOOL && input.bytes() == 1 && input.data() != nullptr;
}

// A key is never empty.
void WriteKey(std::span<const Tensor> inputs, std::vector<int64_t>& key) {
  key.assign(1, std::ssize(inputs));
  for (const Tensor& input : inputs) {
    key.push_back(std::ssize(input.shape()));
    key.insert(key.end(), input.shape().begin(), input.shape().end());
    if (IsFlag(input)) key.push_back(input.elements<const bool>()[0]);
  }
}

Tensor ReadInput(const Ort::KernelContext& context, size_t index) {
  const Ort::ConstValue value = context.GetInput(index);
  ONNXTensorElementDataType type = {};
  const int64_t* shape = nullptr;
  size_t rank = 0;
  Ort::ThrowOnError(
      Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
  return {type, std::span(shape, rank), value.GetTensorRawData()};
}

Tensor AllocateOutput(const Ort::KernelContext& context, size_t index, const Tensor& like) {
  Ort::UnownedValue value = context.GetOutput(index, like.shape().data(), like.shape().size());
  return {like.type(), like.shape(), value.GetTensorMutableRawData()};
}

}  // namespace

void Runner::InferShapes(std::span<const Tensor> inputs) {
  inferred_key_.clear();
  outputs_.clear();
  for (const Signature::Port& output : signature_.outputs) {
    Check(quern_instance_set_output(instance(), output.name.c_str(), nullptr));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    instance_.SetInput(signature_.inputs[i].name,
                       IsFlag(input) ? input : Tensor(input.type(), input.shape()));
  }
  try {
    instance_.InferShapes();
    for (const Signature::Port& output : signature_.outputs) outputs_.push_back(ResultFor(output));
  } catch (const Error& error) {
    if (error.code() == QUERN_CANCELLED) throw;
    outputs_.clear();  // Either elements decide a shape, or the run will fail alike and report it.
  }
  if (!signature_.is_random) WriteKey(inputs, inferred_key_);
}

void Runner::Run(const Ort::KernelContext& context) {
  inputs_.clear();
  for (const Signature::Port& input : signature_.inputs) {
    inputs_.push_back(ReadInput(context, input.index));
  }
  WriteKey(inputs_, key_);
  if (key_ != inferred_key_) InferShapes(inputs_);

  for (size_t i = 0; i < inputs_.size(); ++i) {
    instance_.SetInput(signature_.inputs[i].name, inputs_[i]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Signature::Port& output = signature_.outputs[i];
    instance_.SetOutput(output.name, AllocateOutput(context, output.index, outputs_[i]));
  }
  instance_.Run();
  if (!outputs_.empty()) return;
  for (const Signature::Port& output : signature_.outputs) {
    const Tensor result = ResultFor(output), copy = AllocateOutput(context, output.index, result);
    if (result.bytes() != 0) std::memcpy(copy.data(), result.data(), result.bytes());
  }
}

// ONNX Runtime allocates an output with the type that it has inferred itself.
Tensor Runner::ResultFor(const Signature::Port& output) const {
  const Tensor result = instance_.Output(output.name);
  if (result.type() == output.type) return result;
  throw Error(QUERN_UNSUPPORTED, "quern computes \"" + output.name + "\" as " +
                                     quern_type_name(result.type()) +
                                     ", but ONNX Runtime expects " + quern_type_name(output.type));
}

}  // namespace quern::ort
