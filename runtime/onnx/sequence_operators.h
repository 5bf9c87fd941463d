// The operators on sequences that an imported graph may hold. The executor runs them.

#ifndef QUERN_RUNTIME_ONNX_SEQUENCE_OPERATORS_H_
#define QUERN_RUNTIME_ONNX_SEQUENCE_OPERATORS_H_

#include <string_view>

namespace quern {

// (sequence or tensor, position): SequenceAt of a sequence, and a tensor as it is. That is how
// SequenceMap reads its inputs, of which the importer does not know the kind.
inline constexpr char kMappedItemOp[] = "quern::MappedItem";

inline bool IsSequenceOperator(std::string_view op) {
  return op == "ConcatFromSequence" || op == "SequenceAt" || op == "SequenceConstruct" ||
         op == "SequenceEmpty" || op == "SequenceErase" || op == "SequenceInsert" ||
         op == "SequenceLength" || op == "SplitToSequence";
}

}  // namespace quern

#endif  // QUERN_RUNTIME_ONNX_SEQUENCE_OPERATORS_H_
