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

// ---- Windows. x is [N, H, W, C], or [N, D, H, W, C] in three dimensions. The attributes `strides`
// and `dilations` have one number for each spatial axis; `pads` has all beginnings, then all ends.
// The output's shape says how many windows there are: a last one may reach past the padding.

// (x, w [O, C / group, KH, KW]) -> [N, OH, OW, O], with `group`. A bias is an Add that follows.
#define QUERN_OP_CONV "ChannelsLastConv"

// (x), with `kernel_shape`. Padding is ignored. On packed bits, it is an OR.
#define QUERN_OP_MAX_POOL "ChannelsLastMaxPool"

// (x), with `kernel_shape` and `count_include_pad`. What lies past the padding never counts.
#define QUERN_OP_AVERAGE_POOL "ChannelsLastAveragePool"

// ---- Products

// (a [..., M, K], b [..., K, N]) -> [..., M, N]. Both have the output's rank, and on each leading
// axis its extent or 1.
#define QUERN_OP_MAT_MUL "MatMul"

// ---- Along `axes`, which ascend, and are adjacent but for axes of extent 1.

// The output keeps those axes, with extent 1.
#define QUERN_OP_REDUCE_MAX "MaxOver"
#define QUERN_OP_REDUCE_MEAN "MeanOver"
#define QUERN_OP_REDUCE_MIN "MinOver"
#define QUERN_OP_REDUCE_SUM "SumOver"

#define QUERN_OP_SOFTMAX "SoftmaxOver"

// (x - mean) / sqrt(variance + `epsilon`). If `centered` is 0, the mean is taken to be 0.
#define QUERN_OP_NORMALIZE "NormalizeOver"

// ---- Movement, of any type but packed bits

// (x): the same bytes in the output's shape. Of packed bits too, if the last axis stays.
#define QUERN_OP_RESHAPE "Alias"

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
