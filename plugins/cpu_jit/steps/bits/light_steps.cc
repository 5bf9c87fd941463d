// The light steps on packed bits: packing, unpacking and pooling.

#include <algorithm>
#include <limits>

#include "plugins/cpu_jit/steps/bits/binarizer.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

// A step from one matrix of pixels and channels to another.
class PixelStep : public Step {
 public:
  void Resize(Sizing& sizing) override { sizing.Resize(pixels); }

 protected:
  PixelStep(Planner& planner, const Group& group)
      : pixels(AsMatrix(group.shape)[0]),
        channels(group.shape.back()),
        bytes(DivideUp(channels, 8)),
        input(planner.Refer(group.inputs[0])),
        output(planner.Refer(group.destination)) {}

  Size pixels;
  const int64_t channels;
  const int64_t bytes;  // Of a packed pixel.
  const Ref input, output;
};

class Binarize : public StepOf<Binarize, PixelStep> {
 public:
  Binarize(Planner& planner, const Group& group)
      : StepOf(planner, group), binarizer_(planner, *group.anchor, channels, channels) {}

  Status Run(RunContext& context) const override {
    context.ParallelRanges(pixels, 4 * channels, [&](int64_t begin, int64_t end) {
      binarizer_.Run(context.At<float>(input) + begin * channels, 0, end - begin,
                     context.At<uint8_t>(output) + begin * bytes);
    });
    return OkStatus();
  }

 private:
  Binarizer binarizer_;
};

class Unpack : public StepOf<Unpack, PixelStep> {
 public:
  Unpack(Planner& planner, const Group& group) : StepOf(planner, group) {}

  Status Run(RunContext& context) const override {
    context.ParallelRanges(pixels, 16 * channels, [&](int64_t begin, int64_t end) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        const uint8_t* bits = context.At<uint8_t>(input) + pixel * bytes;
        float* floats = context.At<float>(output) + pixel * channels;
        for (int64_t c = 0; c < channels; ++c) {
          floats[c] = static_cast<float>((bits[c >> 3] >> (c & 7) & 1) * 2 - 1);
        }
      }
    });
    return OkStatus();
  }
};

class BinaryPool : public StepOf<BinaryPool, PixelStep> {
 public:
  BinaryPool(Planner& planner, const Group& group)
      : StepOf(planner, group), window_(WindowOf(planner.graph, *group.anchor)) {}

  void Resize(Sizing& sizing) override { sizing.Resize(pixels, window_); }

  Status Run(RunContext& context) const override {
    context.ParallelRanges(pixels, window_.taps() * (bytes + 32), [&](int64_t begin, int64_t end) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        Pool(context.At<uint8_t>(input), pixel, context.At<uint8_t>(output) + pixel * bytes);
      }
    });
    return OkStatus();
  }

 private:
  void Pool(const uint8_t* __restrict images, int64_t pixel, uint8_t* __restrict result) const {
    const WindowAxis& height = window_.height;
    const WindowAxis& width = window_.width;
    const int64_t row = pixel / width.output;
    const int64_t count = bytes;
    std::fill_n(result, count, 0);
    for (int64_t i = 0; i < height.kernel; ++i) {
      const int64_t y = height.Source(row % height.output, i);
      for (int64_t j = 0; j < width.kernel && height.Inside(y); ++j) {
        const int64_t x = width.Source(pixel % width.output, j);
        if (!width.Inside(x)) continue;
        const uint8_t* bits =
            images + ((row / height.output * height.input + y) * width.input + x) * count;
        for (int64_t byte = 0; byte < count; ++byte) result[byte] |= bits[byte];
      }
    }
  }

  SizedWindow window_;
};

}  // namespace

Binarizer::Binarizer(Planner& planner, const Node& node, int64_t channels, int64_t input_stride) {
  const int64_t all = planner.graph.type(node.inputs[1]).count();
  const int64_t padded = RoundUp(all, 8) + kBinarizePadding;
  thresholds_ = planner.Packed<float>(
      node.inputs[1], "thresholds", padded, [&](const void* plain, void* packed) {
        float* end =
            std::copy_n(static_cast<const float*>(plain), all, static_cast<float*>(packed));
        std::fill_n(end, padded - all, std::numeric_limits<float>::quiet_NaN());
      });
  flips_ = planner.Packed<uint8_t>(
      node.inputs[2], "flips", padded / 8, [&](const void* plain, void* packed) {
        for (int64_t c = 0; c < all; ++c) {
          static_cast<uint8_t*>(packed)[c / 8] |= (static_cast<const uint8_t*>(plain)[c] == 0)
                                                  << c % 8;
        }
      });
  kernel_ = planner.KernelFor(
      BinarizeSpec{channels, node.attributes.Int("inclusive"), input_stride, DivideUp(all, 8)});
}

StepPtr MakeBinarize(Planner& planner, const Group& group) {
  planner.requirements.implementation = "binarize";
  return std::make_unique<Binarize>(planner, group);
}

StepPtr MakeUnpack(Planner& planner, const Group& group) {
  return std::make_unique<Unpack>(planner, group);
}

StepPtr MakeBinaryPool(Planner& planner, const Group& group) {
  planner.requirements.implementation = "bit_pool";
  return std::make_unique<BinaryPool>(planner, group);
}

}  // namespace quern::cpu_jit
