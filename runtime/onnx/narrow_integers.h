// Integers of 2 and 4 bits, which quern holds in bytes.

#ifndef QUERN_RUNTIME_ONNX_NARROW_INTEGERS_H_
#define QUERN_RUNTIME_ONNX_NARROW_INTEGERS_H_

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/onnx/tensor_reader.h"

namespace quern::onnx {

// Respells each QuantizeLinear to such a type as one to bytes, with the attribute "quern.bits" for
// the range that it saturates to. What dequantises such a type gets that attribute too. Refuses any
// use of such integers in which a byte would behave differently: all but moving and dequantising
// them. The graph's nodes must be sorted.
Status ResolveNarrowIntegers(const TensorReader& tensors, Graph& graph);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_NARROW_INTEGERS_H_
