// The numbers of those fields of onnx.proto that the provider writes or looks for.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_ONNX_FIELDS_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_ONNX_FIELDS_H_

#include <cstdint>

namespace quern::ort {

struct ModelField {
  enum : uint32_t { kIrVersion = 1, kGraph = 7, kOpsetImport = 8 };
};
struct OpsetField {
  enum : uint32_t { kVersion = 2 };
};
struct GraphField {
  enum : uint32_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
};
struct NodeField {
  enum : uint32_t { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
};

// But for the name and the type, a field's number less one is the AttributeType that it holds.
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
    kType = 20
  };
};
struct TensorField {
  enum : uint32_t {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kName = 8,
    kRawData = 9,
    kExternalData = 13,
    kDataLocation = 14
  };
};
struct EntryField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};

// Of a ValueInfoProto, and of the messages within it.
struct ValueField {
  enum : uint32_t {
    kName = 1,
    kType = 2,
    kTensorType = 1,
    kElementType = 1,
    kShape = 2,
    kDim = 1,
    kDimValue = 1
  };
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_ONNX_FIELDS_H_
