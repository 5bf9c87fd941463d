// The canonical operators: what plugins see, once the runtime has rewritten a model.
//
// All shapes are known, axes are not negative, and every attribute named here is present. Images
// are channels-last. Any tensor may be empty, but no node has only empty outputs. There are
// further, rare operators that are not listed here; a plugin declines them like any other that it
// does not know.

#ifndef QUERN_OPS_H_
#define QUERN_OPS_H_

// ---- Elementwise, as in ONNX. Each input has the output's rank, and on each axis its extent or 1.
// Relu, Min and Max keep NaN.

#define QUERN_OP_ABS "Abs"
#define QUERN_OP_CEIL "Ceil"
#define QUERN_OP_COS "Cos"
#define QUERN_OP_ERF "Erf"
#define QUERN_OP_EXP "Exp"
#define QUERN_OP_FLOOR "Floor"
#define QUERN_OP_IS_NAN "IsNaN"
#define QUERN_OP_LOG "Log"
#define QUERN_OP_NEG "Neg"
#define QUERN_OP_NOT "Not"
#define QUERN_OP_RECIPROCAL "Reciprocal"
#define QUERN_OP_RELU "Relu"
#define QUERN_OP_ROUND "Round"
#define QUERN_OP_SIGMOID "Sigmoid"
#define QUERN_OP_SIGN "Sign"
#define QUERN_OP_SIN "Sin"
#define QUERN_OP_SQRT "Sqrt"
#define QUERN_OP_TANH "Tanh"

// To the output's type. Packed bits become +1 and -1.
#define QUERN_OP_CAST "Cast"

// Two inputs of one type.
#define QUERN_OP_ADD "Add"
#define QUERN_OP_AND "And"
#define QUERN_OP_DIV "Div"
#define QUERN_OP_EQUAL "Equal"
#define QUERN_OP_LESS "Less"
#define QUERN_OP_LESS_OR_EQUAL "LessOrEqual"
#define QUERN_OP_MAX "Max"
#define QUERN_OP_MIN "Min"
#define QUERN_OP_MUL "Mul"
#define QUERN_OP_OR "Or"
#define QUERN_OP_POW "Pow"
#define QUERN_OP_PRELU "PRelu"
#define QUERN_OP_SUB "Sub"

// (condition, x, y)
#define QUERN_OP_WHERE "Where"

// Rarer functions of one float.
#define QUERN_OP_ACOS "Acos"
#define QUERN_OP_ACOSH "Acosh"
#define QUERN_OP_ASIN "Asin"
#define QUERN_OP_ASINH "Asinh"
#define QUERN_OP_ATAN "Atan"
#define QUERN_OP_ATANH "Atanh"
#define QUERN_OP_COSH "Cosh"
#define QUERN_OP_EXPM1 "Expm1"
#define QUERN_OP_LOG1P "Log1p"
#define QUERN_OP_SINH "Sinh"
#define QUERN_OP_TAN "Tan"

// What is left of a division, with the divisor's sign and with the dividend's. Dividing an integer
// by 0, here or in Div, fails the run with QUERN_INVALID_ARGUMENT.
#define QUERN_OP_MODULO "Modulo"
#define QUERN_OP_REMAINDER "Remainder"

// Of integers. A shift by a negative number, or by too many bits, shifts all of them out.
#define QUERN_OP_BITWISE_AND "BitwiseAnd"
#define QUERN_OP_BITWISE_NOT "BitwiseNot"
#define QUERN_OP_BITWISE_OR "BitwiseOr"
#define QUERN_OP_BITWISE_XOR "BitwiseXor"
#define QUERN_OP_SHIFT_LEFT "ShiftLeft"
#define QUERN_OP_SHIFT_RIGHT "ShiftRight"

// ---- Windows. x is [N, H, W, C], or [N, D, H, W, C] in three dimensions. The attributes `strides`
// and `dilations` have one number for each spatial axis; `pads` has all beginnings, then all ends.
// The output's shape says how many windows there are: a last one may reach past the padding.

// (x, w [O, C / group, KH, KW]) -> [N, OH, OW, O], with `group`. A bias is an Add that follows.
#define QUERN_OP_CONV "ChannelsLastConv"

// (x), with `kernel_shape`. Padding is ignored. On packed bits, it is an OR.
#define QUERN_OP_MAX_POOL "ChannelsLastMaxPool"

// (x), with `kernel_shape` and `count_include_pad`. What lies past the padding never counts.
#define QUERN_OP_AVERAGE_POOL "ChannelsLastAveragePool"

// (x), with `kernel_shape` -> int64: which pixel of its image, in row-major order, is the first
// that no later one in the window exceeds. 0 for a window of nothing but padding.
#define QUERN_OP_MAX_POOL_INDICES "MaxPoolIndices"

// ---- Products

// (a [..., M, K], b [..., K, N]) -> [..., M, N]. Both have the output's rank, and on each leading
// axis its extent or 1.
#define QUERN_OP_MAT_MUL "MatMul"

// ---- Along `axes`, which ascend, and are adjacent but for axes of extent 1.

// The output keeps those axes, with extent 1.
#define QUERN_OP_REDUCE_MAX "MaxOver"
#define QUERN_OP_REDUCE_MEAN "MeanOver"
#define QUERN_OP_REDUCE_MIN "MinOver"
#define QUERN_OP_REDUCE_PRODUCT "ProductOver"
#define QUERN_OP_REDUCE_SUM "SumOver"

// The same, but int64: the place of the largest element or, if `largest` is 0, of the smallest. NaN
// wins either way. Of equals it is the first or, with `last`, the last.
#define QUERN_OP_ARG_EXTREME "ArgExtremeOver"

#define QUERN_OP_SOFTMAX "SoftmaxOver"

// (x - mean) / sqrt(variance + `epsilon`). If `centered` is 0, the mean is taken to be 0.
#define QUERN_OP_NORMALIZE "NormalizeOver"

// Running sums or, with `product`, running products. `exclusive` and `reverse` are as in CumSum.
#define QUERN_OP_ACCUMULATE "AccumulateOver"

// (x) -> (elements, their int64 places), along one axis: the `k` largest, the largest first, or the
// smallest if `largest` is 0. NaN is larger than all numbers, and equals keep their order.
#define QUERN_OP_TOP_K "TopKOver"

// ---- Movement, of any type but packed bits

// (x): the same bytes in the output's shape. Of packed bits too, if the last axis stays.
#define QUERN_OP_RESHAPE "Alias"

// (x): the same bytes as elements of the output's type, which are as large.
#define QUERN_OP_BIT_CAST "BitCast"

// (x): element (i, j, ...) of the output is element `offset` + i * `strides`[0] + j * `strides`[1]
// + ... of x, counted in row-major order. Strides may be 0 or negative. This is every
// transposition, slice and expansion.
#define QUERN_OP_VIEW "View"

// (x, ...), along `axis`.
#define QUERN_OP_CONCAT "Concat"

// (x, update): x, with the update in place of its elements from `start` on along `axis`. On the
// other axes their extents are equal. It comes with graphs that vary. Where x is an input of the
// graph and the result an output, the two may be the same memory, and then nothing of x need be
// copied: this is how a decoder's cache grows.
#define QUERN_OP_UPDATE_SLICE "UpdateSlice"

// (x, a constant of one element), with `pads`: all beginnings, then all ends, none negative.
#define QUERN_OP_PAD "ConstantPad"

// (x, int32 or int64 indices), along `axis`, as in ONNX. A negative index counts from the end; one
// out of range fails the run with QUERN_OUT_OF_RANGE.
#define QUERN_OP_GATHER "Gather"

// (x, constant int32 indices [OUT, TAPS], constant weights [OUT, TAPS]): along `axis`, output i is
// the sum over t of weights[i][t] * x[indices[i][t]]. A plugin that takes extents may get tables
// that are computed; their indices are in range.
#define QUERN_OP_RESAMPLE "Resample"

// ---- Indices, which count and fail as Gather's do

// (int32 or int64 indices [..., K]) -> int64 [...]: where each tuple lies in a row-major tensor of
// the K `extents`.
#define QUERN_OP_FLAT_INDEX "FlatIndex"

// (x [R, W], int64 rows of N elements, updates [N, W]) -> x, with each update in turn applied to
// its row. `reduction` is "none", which replaces it, "add", "mul", "max" or "min".
#define QUERN_OP_SCATTER_ROWS "ScatterRows"

// (x [N, H, W, C], corners (x, y) [R, 2], sizes (width, height) [R, 2], int64 images [R]) ->
// [R, `pooled_shape`..., C], as in RoiAlign, once regions are in pixels. `samples` is its
// sampling_ratio, and `max` is 1 for its mode "max". A pixel without weight is not read. A bin with
// more than 4,096 samples across fails the run with QUERN_INVALID_ARGUMENT.
#define QUERN_OP_POOL_REGIONS "PoolRegions"

// ---- Selections. The last output is an int64 scalar: how many results there are. The others are
// int64 too, and have room for as many as there can be. The rest of that room is filled with 0,
// unless there is an attribute `leaves_rest` of 1, with which it need not be written.

// (bool x) -> the coordinates of its true elements [rank, x's count], in row-major order.
#define QUERN_OP_NON_ZERO "NonZeroIndices"

// (two opposite corners of each box [B, N, 4], scores [B, C, N], overlap threshold, optional score
// threshold) -> (image, class, box) triples [B * C * L, 3], as in NonMaxSuppression. L is `limit`,
// clamped to [0, N]. Of equal scores the earlier box comes first, and one of NaN is never taken.
#define QUERN_OP_SELECT_BOXES "SelectBoxes"

// (x [N, W]) -> three lists [N]: where each distinct row first occurs, which of those each row is,
// and how often each occurs. They are in that order or, with `sorted`, ascending, with NaN last.
#define QUERN_OP_DISTINCT_ROWS "DistinctRows"

// ---- Numbers that follow from extents. They have no input, and come with graphs that vary.

// The whole numbers `values`, in the output's type and shape.
#define QUERN_OP_LITERAL "Literal"

// -> [N], of any type: 0, 1, ... N - 1.
#define QUERN_OP_IOTA "Iota"

// ---- Random numbers

// (int64 counter of one element) -> float32 of any shape, uniform in (0, 1). Element i is
// (n + 0.5) / 2^23, where n is the top 23 bits of SplitMix64's output for the state
// (counter + i) * 0x9e3779b97f4a7c15.
#define QUERN_OP_NOISE "Noise"

// ---- One bit

// (float32 x [..., C], constant float32 threshold [C], constant bool mask [C]) -> bits [..., C]:
// (x > threshold[c]) == mask[c], or with >= if `inclusive` is 1. NaN compares false.
#define QUERN_OP_BINARIZE "Binarize"

// (bits x [N, H, W, C], bits w [O, KH, KW, C], optional bits x2) -> float32 sums [N, OH, OW, O],
// with the window's attributes and `pad_value`, which is 0, 1 or -1. With x2, an activation is the
// mean of its two bits' values, and so 0 where they differ.
#define QUERN_OP_BINARY_CONV "BinaryConv"

#endif  // QUERN_OPS_H_
