// The passes, one by one. Each leaves its changes in the editor, uncommitted.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_REWRITES_H_
#define QUERN_RUNTIME_COMPILER_PASSES_REWRITES_H_

#include "runtime/compiler/passes/editor.h"

namespace quern::passes {

// Computes each thing once, and has one value for each constant.
void ShareCommonWork(Editor& editor);

// Drops what changes nothing, such as adding 0, and multiplies where a division would do no better.
void SimplifyArithmetic(Editor& editor);

// Makes a View of each Gather whose indices are computed, but evenly spaced along each axis.
void GatherRampsAsViews(Editor& editor);

// Makes one View, times signs, of a rotary embedding's Concat(-second half, first half). A plugin
// can fuse that with the arithmetic that follows.
void RotateHalvesByViews(Editor& editor);

// Rewrites Log of Softmax, Sigmoid or Exp into a form that does not underflow.
void StabiliseLogarithms(Editor& editor);

// Finds layer and RMS normalisation where an exporter has spelled it out.
void RaiseNormalisations(Editor& editor);

// Gathers the scalar factors around a product of two activations into one, and puts that where
// FoldIntoWeights reaches it, or else after the product.
void GatherAttentionScales(Editor& editor);

// Puts the attention composite where an exporter has spelled it out, if the target takes it.
void RaiseAttention(Editor& editor);

// Says by attributes what a causal or sliding-window mask of attention says by its elements.
void FindAttentionBands(Editor& editor);

// Runs each node on its inputs as they lie, and moves elements only for a node that needs them
// moved, with a single View. So the transpositions around convolutions cancel.
void SinkMovements(Editor& editor);

// Has an integer product take in the int32 bias and the cast that follow it, and keeps its constant
// scales apart from a computed one.
void FinishIntegerProducts(Editor& editor);

// Shortens the linear arithmetic between whole numbers and each Quantize.
void Requantise(Editor& editor);

// Has a convolution do the padding with zeros that comes before it.
void FoldPadding(Editor& editor);

// Runs on packed bits each product of signs with weights that are plus or minus a scale.
void RecogniseOneBitLayers(Editor& editor);

// Drops the taps of a convolution that meet nothing but padding, as on a short audio clip.
void DropIdleTaps(Editor& editor);

// Has products and gathers read their weights as the file has them, where that is in fewer bits
// than float32's and the target takes that.
void KeepWeightsNarrow(Editor& editor);

// Turns the per-channel arithmetic after a product, such as batch norm, into new weights and one
// Add.
void FoldIntoWeights(Editor& editor);

// Makes one MatMul of those that project the same input, such as attention's Q, K and V.
void MergeProjections(Editor& editor);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_REWRITES_H_
