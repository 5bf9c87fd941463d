// Composites: operators that stand for a whole graph of those in quern/ops.h, their decomposition.
// Since version 1.1 of the ABI.
//
// A plugin is asked about each composite on its own, in a graph of that one node. If it declines,
// it gets the decomposition instead, so it may ignore this file and lose no layer. Its answer must
// depend only on the node, on its values' types and on which of them are constants.
//
// The rules at the top of quern/ops.h hold here too. An input that is left out is QUERN_NO_VALUE.

#ifndef QUERN_COMPOSITES_H_
#define QUERN_COMPOSITES_H_

// ---- Attention

// (q [B, H, M, D], k [B, G, N, D], v [B, G, N, E], optional bias, optional bool mask, optional
// int32 shift [B]) -> [B, H, M, E]. No extent is 0. Head h reads the keys and values of group
// h / (H / G). The bias and the mask have, on each axis of [B, H, M, N], its extent or 1.
//
// Query i's score for key j is made in this order:
//   s = `scale` * (q[i] . k[j])
//   s = `softcap` * tanh(s / `softcap`), unless `softcap` is 0
//   s = s + bias
//   s = `fill`, where the mask is false
//   s = -infinity, unless `lower` <= j - i - shift[b] <= `upper`
// Its result is the sum of the values, weighted by the softmax of its scores. If the bias, the fill
// and the band make all of those -infinity, the result is 0 when `zero_empty_rows` is 1, and
// otherwise NaN.
//
// `lower` and `upper` are the band's first and last diagonals, within -2^30 and 2^30; causal
// attention has `upper` = 0. Keys and values outside of the band need not be read.
#define QUERN_OP_ATTENTION "ScaledDotProductAttention"

// ---- Recurrent layers
//
// (x [T, B, I], w [D, G * H, I], r [D, G * H, H], optional bias [D, G * H], optional int32 lengths
// [B], first h [D, B, H], ...) -> (y [T, B, D, H], last h [D, B, H], ...), for T time steps of B
// sequences, and G gates of H units. No extent is 0. `direction` is "forward" or "reverse" where D
// is 1, and "bidirectional" where D is 2: first forward, then reverse.
//
// Each direction walks over the time steps t < lengths[b], and y is its h after each. At the other
// steps y is 0. So is the last state of a sequence that has no step.
//
// Below, X[n] = w[n] x + bias[n] and R[n] = r[n] h are the two shares of gate n. The functions f, g
// and k are a direction's activations. `activation_kinds`, `activation_alpha` and `activation_beta`
// have one number for each activation of each direction. If `clip` is above 0, the arguments of f
// and g are first clamped to that magnitude.

enum quern_activation {
  QUERN_ACTIVATION_SIGMOID = 0,
  QUERN_ACTIVATION_TANH = 1,
  QUERN_ACTIVATION_RELU = 2,
  QUERN_ACTIVATION_SOFTSIGN = 3,          // x / (1 + |x|)
  QUERN_ACTIVATION_SOFTPLUS = 4,          // log(1 + exp(x))
  QUERN_ACTIVATION_LEAKY_RELU = 5,        // x < 0 ? alpha * x : x
  QUERN_ACTIVATION_ELU = 6,               // x < 0 ? alpha * (exp(x) - 1) : x
  QUERN_ACTIVATION_THRESHOLDED_RELU = 7,  // x > alpha ? x : 0
  QUERN_ACTIVATION_AFFINE = 8,            // alpha * x + beta
  QUERN_ACTIVATION_HARD_SIGMOID = 9,      // alpha * x + beta, clamped to [0, 1]
  QUERN_ACTIVATION_SCALED_TANH = 10       // alpha * tanh(beta * x)
};

// G is 1, and h = f(X[0] + R[0]).
#define QUERN_OP_RNN "RnnLayer"

// (..., optional e [D, H]), with `linear_before_reset`, without which there is no e. G is 3.
//   update = f(X[0] + R[0]), reset = f(X[1] + R[1])
//   candidate = g(X[2] + reset * (R[2] + e)) if `linear_before_reset` is 1,
//               g(X[2] + r[2] (reset * h)) otherwise
//   h = (1 - update) * candidate + update * h
#define QUERN_OP_GRU "GruLayer"

// (..., first c [D, B, H], optional peepholes p [D, 3 * H]) -> (..., last c [D, B, H]), with
// `input_forget`. G is 4.
//   input = f(X[0] + R[0] + p[0] * c)
//   forget = 1 - input if `input_forget` is 1, f(X[2] + R[2] + p[2] * c) otherwise
//   c = forget * c + input * g(X[3] + R[3])
//   h = f(X[1] + R[1] + p[1] * c) * k(c)
#define QUERN_OP_LSTM "LstmLayer"

// QUERN_OP_LSTM with w left out. In x's place are the products w x, [T, B, D * G * H], which a
// quantised model makes from bytes.
#define QUERN_OP_PROJECTED_LSTM "ProjectedLstmLayer"

// ---- Eight-bit integers
//
// A zero point that is a float32 is a whole number in the range of its integers. Scales are not
// part of these operators: they are the Mul or Div before or after one.

// Elementwise. (float32 x, float32 zero) -> int8 or uint8: round(x) + zero, saturated. Ties round
// to even, and NaN gives the least value.
#define QUERN_OP_QUANTIZE "RoundToBytes"

// (float32 x) -> (float32 scale [1], float32 zero [1]) with which uint8 covers 0 and all of x:
//   low = min(0, x), range = max(0, x) - low
//   scale = range / 255, or 1 if the range is 0
//   zero = round(-low / scale), saturated
#define QUERN_OP_QUANTIZATION_OF "QuantizationOf"

// QUERN_OP_CONV, with its attributes, on (uint8 x, constant int8 w, float32 x_zero of one element,
// optional constant int8 w_zero [O], optional constant int32 bias [O]) -> int32 or float32. Each
// result is bias + the sum of (x - x_zero) * (w - w_zero), in which padding counts as x_zero. It is
// exact, wraps around as an int32 does, and is then rounded once if the output is float32.
#define QUERN_OP_INTEGER_CONV "IntegerConv"

// The same for (uint8 a [..., K], constant int8 b [K, N], ...) -> [..., N].
#define QUERN_OP_INTEGER_MAT_MUL "IntegerMatMul"

// ---- Indexing and sampling

// (x, int32 or int64 indices), along `axis`, and (x, int64 indices, updates), with `axis` and
// `reduction` too, as in ONNX's GatherElements and ScatterElements. Indices count and fail as those
// of QUERN_OP_GATHER do, and updates are applied in row-major order. No extent is 0.
#define QUERN_OP_GATHER_ELEMENTS "GatherAlong"
#define QUERN_OP_SCATTER_ELEMENTS "ScatterAlong"

// (x [N, image..., C], grid [N, points..., D]) -> [N, points..., C], as in ONNX's GridSample, for
// images of D = 1 to 3 axes. It has `padding_mode`, `align_corners`, and a `mode` of "linear",
// "nearest" or "cubic". A pixel without weight is not read. No extent is 0.
#define QUERN_OP_GRID_SAMPLE "ChannelsLastGridSample"

// ---- Narrow weights
//
// Each of these is an operator on float32 whose constant weights stay as small as a file has them.
// Its inputs are (x, w, optional scales [N, B], optional zeros [N, B]), and all but x are
// constants. No extent is 0.
//
// w has N rows of K numbers, of `bits` each: 16 for float16 and bfloat16, 8 for int8, and 8, 4 or 2
// for uint8, whose lowest bits come first. A row starts on a byte. Number k of row n stands for
//   (w[n][k] - `zero` - zeros[n][k / `block_size`]) * scales[n][k / `block_size`],
// and B is K / `block_size`, rounded up. Scales are float32, float16 or bfloat16, zeros are
// float32, int8 or uint8, and `zero` is within -255 and 255.

// (float32 a [..., K], ...) -> [..., N]: the product of a with each row. Rows may be longer than
// they need be. If `transposed` is 1, `bits` is at least 8 and w is [K, N]. If `may_quantize` is 1,
// each block of a, or each part of one, may first be rounded to int8 times a scale of its own.
#define QUERN_OP_NARROW_MAT_MUL "NarrowMatMul"

// QUERN_OP_CONV, with its attributes and `zero`. Each output channel's weights are a row of one
// block, and fill their type.
#define QUERN_OP_NARROW_CONV "NarrowConv"

// (int32 or int64 indices [...], ...) -> float32 [..., K]: those rows, as QUERN_OP_GATHER has it.
#define QUERN_OP_NARROW_GATHER "NarrowGather"

// ---- Signals

// (x [S, N, 1 or 2]) -> [S, `bins`, 2]: the first bins of the discrete Fourier transform of each
// real or complex signal. Bin k is the sum over j of x[j] * exp(-2 pi i * j * k / N). If `inverse`
// is 1, the exponent is positive; nothing is divided by N. No extent is 0, and `bins` <= N.
#define QUERN_OP_FOURIER "FourierTransform"

#endif  // QUERN_COMPOSITES_H_
