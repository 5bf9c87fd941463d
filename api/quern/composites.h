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

// ---- Signals

// (x [S, N, 1 or 2]) -> [S, `bins`, 2]: the first bins of the discrete Fourier transform of each
// real or complex signal. Bin k is the sum over j of x[j] * exp(-2 pi i * j * k / N). If `inverse`
// is 1, the exponent is positive; nothing is divided by N. No extent is 0, and `bins` <= N.
#define QUERN_OP_FOURIER "FourierTransform"

#endif  // QUERN_COMPOSITES_H_
