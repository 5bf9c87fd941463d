// Reads a model's file without its large weights.
//
// The parser wants the file in contiguous memory. Mapping it would give that, but the process
// would die if the file were cut short meanwhile, and reading all of it would hold the weights
// twice. So the messages are read to their own offsets in fresh pages, and the elements of large
// tensors are passed over. Their pages are never touched, and take no memory.

#ifndef QUERN_RUNTIME_ONNX_OUTLINE_H_
#define QUERN_RUNTIME_ONNX_OUTLINE_H_

#include "base/error.h"
#include "base/os/memory.h"
#include "runtime/onnx/file.h"

namespace quern::onnx {

// The file's bytes, in which runs of elements longer than kMaxResidentBytes may be zeros. A damaged
// file is read up to the damage, which is for the parser to report.
StatusOr<os::Pages> ReadOutline(const File& file);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_OUTLINE_H_
