// Runs a model in ONNX Runtime, with quern as its execution provider.
//
//   run_model libquern_onnxruntime.so model.onnx [NAME=VALUE]... [INPUT]...
//
// NAME=VALUE is an option of the provider, such as target=opencl. Each INPUT is a file of raw
// elements in the input's declared shape, with 1 for any extent that may vary; without one the
// input is zeros. The outputs go to output_0.bin and so on, and their shapes are printed.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

constexpr char kProvider[] = "QuernExecutionProvider";

using ProviderOptions = std::unordered_map<std::string, std::string>;

// This is all that quern adds to a program. It links against nothing of quern's.
void UseQuern(Ort::Env& env, const std::filesystem::path& library, const ProviderOptions& options,
              Ort::SessionOptions& session) {
  env.RegisterExecutionProviderLibrary(kProvider, std::filesystem::absolute(library));
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (std::strcmp(device.EpName(), kProvider) == 0) {
      session.AppendExecutionProvider_V2(env, {device}, options);
    }
  }
}

Ort::Value ReadInput(const Ort::TypeInfo& type, const char* path) {
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) throw std::runtime_error("an input is no tensor");
  const Ort::ConstTensorTypeAndShapeInfo declared = type.GetTensorTypeAndShapeInfo();
  if (declared.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    throw std::runtime_error("an input holds strings, which have no raw form");
  }
  std::vector<int64_t> shape = declared.GetShape();
  std::ranges::replace(shape, -1, 1);
  Ort::Value tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                               shape.size(), declared.GetElementType());
  char* const elements = static_cast<char*>(tensor.GetTensorMutableRawData());
  const size_t size = tensor.GetTensorSizeInBytes();
  if (path == nullptr) {
    std::fill_n(elements, size, 0);
  } else if (std::filesystem::file_size(path) != size ||
             !std::ifstream(path, std::ios::binary).read(elements, size)) {
    throw std::runtime_error(std::string(path) + " must hold " + std::to_string(size) + " bytes");
  }
  return tensor;
}

void WriteOutput(const Ort::Value& tensor, const std::string& path) {
  std::ofstream(path, std::ios::binary)
      .write(static_cast<const char*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes());
  std::cout << path << ':';
  for (const int64_t extent : tensor.GetTensorTypeAndShapeInfo().GetShape()) {
    std::cout << ' ' << extent;
  }
  std::cout << '\n';
}

std::vector<const char*> Pointers(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: run_model PROVIDER MODEL [NAME=VALUE]... [INPUT]...\n";
    return 2;
  }
  ProviderOptions provider_options;
  std::vector<const char*> files;
  for (int i = 3; i < argc; ++i) {
    if (const char* equals = std::strchr(argv[i], '=')) {
      provider_options[std::string(argv[i], equals - argv[i])] = equals + 1;
    } else {
      files.push_back(argv[i]);
    }
  }

  Ort::Env env;
  Ort::SessionOptions options;
  UseQuern(env, argv[1], provider_options, options);
  Ort::Session session(env, argv[2], options);

  std::vector<Ort::Value> inputs;
  inputs.reserve(session.GetInputCount());
  for (size_t i = 0; i < session.GetInputCount(); ++i) {
    inputs.push_back(ReadInput(session.GetInputTypeInfo(i), i < files.size() ? files[i] : nullptr));
  }
  const std::vector<std::string> input_names = session.GetInputNames();
  const std::vector<std::string> output_names = session.GetOutputNames();
  const std::vector<Ort::Value> outputs =
      session.Run(Ort::RunOptions(), Pointers(input_names).data(), inputs.data(), inputs.size(),
                  Pointers(output_names).data(), output_names.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    WriteOutput(outputs[i], "output_" + std::to_string(i) + ".bin");
  }
} catch (const std::exception& error) {
  std::cerr << "run_model: " << error.what() << '\n';
  return 1;
}
