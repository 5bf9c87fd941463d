#include "runtime/onnx/load.h"

#include <protozero/exception.hpp>
#include <utility>

#include "runtime/onnx/file.h"
#include "runtime/onnx/importer.h"
#include "runtime/onnx/outline.h"

namespace quern {
namespace {

// Every writer of ONNX begins with the field ir_version.
constexpr char kFirstByte = 0x08;

// Why bytes are no model. `otherwise` is the cause if they do begin as one.
Status NoModel(std::string_view bytes, std::string_view otherwise) {
  if (bytes.empty()) return Error(QUERN_BAD_FILE, "it is empty");
  const std::string_view foreign = onnx::RecogniseForeignFile(bytes);
  if (!foreign.empty()) return Error(QUERN_BAD_FILE, "it is not an ONNX model, but ", foreign);
  return Error(QUERN_BAD_FILE, bytes[0] == kFirstByte ? otherwise : "it is not an ONNX model");
}

StatusOr<Model> Load(const onnx::Source& source, onnx::WeightFolder folder,
                     const LoadOptions& options) {
  bool whole = false;
  try {
    const onnx::ModelProto model(source.bytes);
    whole = true;
    if (model.graph.empty()) {
      return NoModel(source.bytes, "it has no graph, so it is cut short or not an ONNX model");
    }
    onnx::TensorReader tensors(source, std::move(folder));
    return onnx::Import(model, options, tensors);
  } catch (const protozero::exception& exception) {
    if (!whole && dynamic_cast<const protozero::end_of_buffer_exception*>(&exception) != nullptr) {
      return NoModel(source.bytes, absl::StrCat("it is cut short, at ", source.bytes.size(),
                                                " bytes; copy or download it again"));
    }
    return NoModel(source.bytes, "it is damaged, or not an ONNX model");
  }
}

StatusOr<Model> LoadFrom(const std::shared_ptr<onnx::File>& file, const std::string& path,
                         const LoadOptions& options) {
  QUERN_ASSIGN(const os::Pages outline, onnx::ReadOutline(*file));
  return Load({.bytes = {static_cast<const char*>(outline.get()), file->size()}, .file = file},
              onnx::WeightFolder::Beside(path), options);
}

}  // namespace

// A file that is touched or replaced during the load cannot be told from one that is being
// rewritten, so the load starts again.
StatusOr<Model> LoadOnnxFile(const std::string& path, const LoadOptions& options) {
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    QUERN_ASSIGN(const std::shared_ptr<onnx::File> file, onnx::File::Open(path));
    StatusOr<Model> model = LoadFrom(file, path, options);
    if (model.ok()) return model;
    if (absl::IsUnavailable(model.status()) && attempt < kAttempts) continue;
    return InContext(model.status(), absl::StrCat("cannot load \"", path, "\""));
  }
}

StatusOr<Model> LoadOnnxBytes(std::string_view bytes, const LoadOptions& options) {
  StatusOr<Model> model = Load({.bytes = bytes, .file = nullptr, .borrowed = options.borrow},
                               onnx::WeightFolder(options.folder), options);
  if (model.ok()) return model;
  return InContext(model.status(), "cannot load the model in memory");
}

}  // namespace quern
