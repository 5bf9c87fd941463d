// The numbers of those fields of onnx.proto that quern reads or writes.

#ifndef QUERN_BASE_ONNX_FIELDS_H_
#define QUERN_BASE_ONNX_FIELDS_H_

#include <cstdint>

namespace quern::onnx {

struct ModelField {
  enum : uint32_t {
    kIrVersion = 1,
    kProducerName = 2,
    kDomain = 4,
    kModelVersion = 5,
    kDocString = 6,
    kGraph = 7,
    kOpsetImport = 8,
    kMetadata = 14,
    kFunction = 25,
  };
};

struct OpsetField {
  enum : uint32_t { kDomain = 1, kVersion = 2 };
};

struct FunctionField {
  enum : uint32_t {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpsetImport = 9,
    kDomain = 10,
    kDefaultAttribute = 11,
    kOverload = 13,
  };
};

struct GraphField {
  enum : uint32_t {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kDocString = 10,
    kInput = 11,
    kOutput = 12,
    kSparseInitializer = 15,
  };
};

struct NodeField {
  enum : uint32_t {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8,
  };
};

// From kFloat to kStrings, a field's number less one is the AttributeType that it holds.
struct AttributeField {
  enum : uint32_t {
    kName = 1,
    kFloat = 2,
    kInt = 3,
    kString = 4,
    kTensor = 5,
    kGraph = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kType = 20,
    kReference = 21,
    kSparseTensor = 22,
  };
};

struct TensorField {
  enum : uint32_t {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kInt32Data = 5,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
  };
};
inline constexpr int64_t kExternalLocation = 1;  // A value of kDataLocation.

struct SparseTensorField {
  enum : uint32_t { kValues = 1, kIndices = 2, kDims = 3 };
};

struct EntryField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};

struct ValueField {
  enum : uint32_t { kName = 1, kType = 2 };
};

struct TypeField {
  enum : uint32_t { kTensor = 1, kSequence = 4, kMap = 5, kSparseTensor = 8, kOptional = 9 };
};

struct TensorTypeField {
  enum : uint32_t { kElementType = 1, kShape = 2 };
};

struct ShapeField {
  enum : uint32_t { kDim = 1 };
};

struct DimField {
  enum : uint32_t { kValue = 1, kName = 2 };
};

}  // namespace quern::onnx

#endif  // QUERN_BASE_ONNX_FIELDS_H_
