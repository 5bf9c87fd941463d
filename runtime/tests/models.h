// Small ONNX files with control flow, which the builder cannot make. Tensors are float32 of any
// shape, unless a type is given.

#ifndef QUERN_RUNTIME_TESTS_MODELS_H_
#define QUERN_RUNTIME_TESTS_MODELS_H_

#include <string>

namespace quern::test {

// (x) -> y: 2x if the sum of x is positive, else x twice over, which is another shape.
std::string BranchModel();

// (int64 trips, limit, x) -> (sum, sums): adds x to a sum that starts as x, until the trips are
// made or an element has reached the limit. Each trip's sum is a row of `sums`.
std::string LoopModel();

// (int64 trips, x) -> y: each trip appends x to y, which starts as x.
std::string GrowingLoopModel();

// (bool appends, x, past) -> (a copy of x, y, present): present is past with x appended along axis
// 1, or else only x, as in a decoder that also reads prompts; y = -present.
std::string MergedDecoderModel();

// (x) -> y: negates for ever.
std::string EndlessModel();

// (x) -> y: adds 1 in the innermost of `depth` loops, each of one trip.
std::string NestedLoopModel(int depth);

// (start, rows) -> (total, totals): the running sums of the rows, from the last row up.
std::string ScanModel();

// (x, optional gain of any length, by default {3}) -> y: x * gain, in a branch of an If.
std::string OptionalGainModel();

// (int64 trips) -> y [trips, 1]: a uniform random number from each trip. With `growing`, each is
// appended to what the loop carries, so that each trip has other shapes, and y begins with a 0.
std::string RandomLoopModel(bool growing);

// (x, state) -> (y, next), all of two elements: next = state / 2 + x; y = next, or -next if the
// sum of x is negative.
std::string FilterModel();

}  // namespace quern::test

#endif  // QUERN_RUNTIME_TESTS_MODELS_H_
