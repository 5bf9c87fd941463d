// A Builder keeps three kinds of View apart, so that passes can reason about them.

#ifndef QUERN_RUNTIME_REFERENCE_VIEWS_H_
#define QUERN_RUNTIME_REFERENCE_VIEWS_H_

namespace quern {

// (x), with `perm`.
inline constexpr char kTransposeOp[] = "Transpose";
// (x), with `starts` and `steps` for every axis. The output's shape says how many are taken.
inline constexpr char kSliceOp[] = "StridedSlice";
// (x), which has the output's rank, and on each axis its extent or 1.
inline constexpr char kExpandOp[] = "Broadcast";

}  // namespace quern

#endif  // QUERN_RUNTIME_REFERENCE_VIEWS_H_
