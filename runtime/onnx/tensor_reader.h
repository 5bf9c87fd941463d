// Turns stored tensors into constants, of which the large ones are read only when they are needed.

#ifndef QUERN_RUNTIME_ONNX_TENSOR_READER_H_
#define QUERN_RUNTIME_ONNX_TENSOR_READER_H_

#include <memory>
#include <unordered_map>

#include "base/ir/graph.h"
#include "runtime/onnx/file.h"
#include "runtime/onnx/proto.h"

namespace quern::onnx {

// A model's bytes, and how to get at them once it is loaded.
struct Source {
  Bytes bytes;
  std::shared_ptr<File> file;  // Null for a model in memory. With it, `bytes` is an outline.
  bool borrowed = false;       // The bytes outlive the constants.
};

// Refuses, by its name, a type of ONNX's that is none of quern's.
Status CheckElementType(int64_t number);

// Integers that are stored several to a byte, lowest bits first.
struct NarrowType {
  int64_t number;  // ONNX's.
  int bits;
  Type wide;
};

// Null for any other type.
const NarrowType* FindNarrowType(int64_t number);

class TensorReader {
 public:
  TensorReader(Source source, WeightFolder folder)
      : source_(std::move(source)), folder_(std::move(folder)) {}

  // Each takes a message that lies in the source. `given`, if there is one, replaces its elements.
  // For a narrow type it is the packed bytes, as a list of the wide type.
  StatusOr<Value> Read(Bytes tensor, const BorrowedTensor* given = nullptr);
  StatusOr<Value> ReadSparse(Bytes sparse_tensor, const BorrowedTensor* given = nullptr);

  // Null unless it was stored in fewer bits than its type, int8 or uint8, has.
  const NarrowType* NarrowTypeOf(const ConstantPtr& constant) const;

 private:
  StatusOr<Value> ReadTensor(const TensorProto& tensor, const BorrowedTensor* given);
  StatusOr<Value> Decode(const TensorProto& tensor, const BorrowedTensor* given);
  StatusOr<ConstantPtr> Inline(const TensorProto& tensor, const TensorType& type) const;
  StatusOr<ConstantPtr> External(const TensorProto& tensor, const TensorType& type);

  Source source_;
  WeightFolder folder_;
  std::unordered_map<const char*, Value> known_;  // A function's tensors come up at each call.
  std::unordered_map<ConstantPtr, const NarrowType*> widened_;
};

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_TENSOR_READER_H_
