// Turns a sign chain and the product that reads it into Binarize and BinaryConv. The next layer's
// chain then starts at this one's integer sums, so that no float arithmetic is left between them.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/padding.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/sign_chain.h"

namespace quern::passes {
namespace {

// With fewer channels, a flattened image is better packed as one long row than pixel by pixel.
constexpr int64_t kEnoughChannels = 32;

// Up to here, a float32 holds a sum, and a threshold halfway to the next.
constexpr int64_t kMaxTerms = 1 << 22;

// A product, seen as a convolution of a chain's bits.
struct Layer {
  SignChain chain;
  Extents image;    // [N, H, W, C]
  Shape kernel;     // [O, KH, KW, C]
  Extents result;   // [N, OH, OW, O]
  StridedMap taps;  // From a weight's place among one output's to its place in [KH, KW, C].
  Attributes window;
};

Attributes PlainWindow() {
  return {{"strides", Shape{1, 1}},
          {"dilations", Shape{1, 1}},
          {"pads", Shape{0, 0, 0, 0}},
          {"pad_value", int64_t{0}}};
}

bool AllZero(const Extents& numbers) {
  return std::ranges::count(numbers, 0) == std::ssize(numbers);
}

std::optional<Layer> FromConvolution(const Editor& editor, const Node& node,
                                     const KnownSums& known) {
  const Shape& weights = editor.shape(node.inputs[1]);
  if (weights.size() != 4 || node.attributes.Int("group") != 1) return std::nullopt;
  Attributes window = node.attributes;
  window.Erase("group");
  window.Erase("exact");
  window.Set("pad_value", int64_t{0});
  View image = WholeOf(editor, node.inputs[0]);
  std::optional<SignChain> chain;

  const std::optional<Padding> padding = FindPadding(editor, node);
  if (padding && AllZero(window.ExtentsOf("pads"))) {
    image = padding->image;
    chain = FindSignChain(editor, image, known, true);
    // The border cannot be flipped for some channels only.
    if (chain && std::ranges::count(chain->flipped, true) != 0) {
      chain = FindSignChain(editor, image, known, false);
    }
    if (chain && std::abs(padding->value) != chain->scale) return std::nullopt;
    window.Set("pads", padding->pads).Set("pad_value", int64_t{padding->value > 0 ? 1 : -1});
  } else {
    chain = FindSignChain(editor, image, known, true);
  }
  if (!chain) return std::nullopt;
  const int64_t channels = weights[1], taps = weights[2] * weights[3];
  return Layer{*std::move(chain),
               image.shape,
               {weights[0], weights[2], weights[3], channels},
               editor.shape(node.outputs[0]),
               {StridedMap::Loops{{channels, 1}, {taps, channels}}, 0},
               window};
}

// A MatMul of flattened images is a convolution whose window is the whole image.
std::optional<Layer> FromFlattened(const Editor& editor, const View& rows, int64_t outputs,
                                   const KnownSums& known) {
  const Extents& image = editor.shape(rows.source);
  const Extent count = rows.shape[0], length = rows.shape[1];
  const auto axes = rows.map.ByAxis(rows.shape);
  if (image.size() != 4 || image[0] != count || !axes || !rows.map.Inverse(Product(image)) ||
      (count != 1 && axes->front() != StridedMap::Loops{{count, length}})) {
    return std::nullopt;
  }
  std::optional<SignChain> chain = FindSignChain(editor, WholeOf(editor, rows.source), known, true);
  if (!chain) return std::nullopt;
  return Layer{*std::move(chain),
               image,
               {outputs, image[1], image[2], image[3]},
               {count, 1, 1, outputs},
               {axes->back(), 0},
               PlainWindow()};
}

std::optional<Layer> FromMatMul(const Editor& editor, const Node& node, const KnownSums& known) {
  View rows = LookThroughMovements(editor, node.inputs[0]);
  const int64_t length = rows.shape.back();
  const Extent count = Product(rows.shape) / length;
  const int64_t outputs = editor.shape(node.outputs[0]).back();
  rows.shape = {count, length};
  std::optional<Layer> flattened = FromFlattened(editor, rows, outputs, known);
  if (flattened && flattened->image[3] >= kEnoughChannels) return flattened;

  rows.shape = {1, 1, count, length};
  std::optional<SignChain> chain = FindSignChain(editor, rows, known, true);
  if (!chain) return flattened;
  return Layer{*std::move(chain),
               rows.shape,
               {outputs, 1, 1, length},
               {1, 1, count, outputs},
               StridedMap::Identity(length),
               PlainWindow()};
}

struct PackedWeights {
  std::vector<uint8_t> bits;
  std::vector<float> scales;
};

// Eight of an output's bits.
struct BitByte {
  std::array<int64_t, 8> sources = {};  // From the output's first weight. A spare bit repeats that.
  uint8_t used = 0, flipped = 0;
};

std::vector<BitByte> ListBytes(const Layer& layer, int64_t term_stride) {
  const int64_t channels = layer.kernel[3], taps = layer.kernel[1] * layer.kernel[2];
  std::vector<BitByte> bytes(taps * DivideUp(channels, 8));
  for (int64_t term = 0; term < taps * channels; ++term) {
    const int64_t place = layer.taps.SourceOf(term), channel = place % channels;
    BitByte& byte = bytes[place / channels * DivideUp(channels, 8) + channel / 8];
    byte.sources[channel % 8] = term * term_stride;
    byte.used |= 1 << (channel % 8);
    byte.flipped |= int{layer.chain.flipped[channel]} << (channel % 8);
  }
  return bytes;
}

// If each output's weights are plus or minus one number.
std::optional<PackedWeights> Pack(const Editor& editor, const Node& node, const Layer& layer) {
  constexpr uint32_t kMagnitude = 0x7fffffff;
  const auto weights = editor.value(node.inputs[1]).constant->ReadAs<uint32_t>();
  if (!weights.ok()) return std::nullopt;
  const bool by_output = node.op == QUERN_OP_CONV;  // Else they lie term by term.
  const int64_t outputs = layer.kernel[0];
  const int64_t output_stride = by_output ? std::ssize(*weights) / outputs : 1;
  const std::vector<BitByte> bytes = ListBytes(layer, by_output ? 1 : outputs);
  const int64_t width = std::ssize(bytes);

  PackedWeights packed = {std::vector<uint8_t>(outputs * width), {}};
  uint32_t differences = 0;
  for (int64_t row = 0; row < (by_output ? outputs : width) && differences == 0; ++row) {
    for (int64_t column = 0; column < (by_output ? width : outputs); ++column) {
      const int64_t output = by_output ? row : column, place = by_output ? column : row;
      const uint32_t* first = weights->data() + output * output_stride;
      const BitByte& byte = bytes[place];
      uint32_t negative = 0;
      for (int bit = 0; bit < 8; ++bit) {
        differences |= (first[byte.sources[bit]] ^ *first) & kMagnitude;
        negative |= first[byte.sources[bit]] >> 31 << bit;
      }
      packed.bits[output * width + place] = (~negative ^ byte.flipped) & byte.used;
    }
  }
  for (int64_t output = 0; output < outputs; ++output) {
    const auto size = std::bit_cast<float>((*weights)[output * output_stride] & kMagnitude);
    if (!std::isfinite(packed.scales.emplace_back(size * layer.chain.scale))) return std::nullopt;
  }
  return differences == 0 ? std::optional(std::move(packed)) : std::nullopt;
}

ValueId AddBits(Editor& editor, const Layer& layer, ValueId input, const Thresholds& thresholds) {
  const Shape channels = {layer.kernel[3]};
  const ValueId bits = editor.Add(
      QUERN_OP_BINARIZE,
      {input, editor.AddConstant({Type::kFloat32, channels}, thresholds.values.data()),
       editor.AddConstant({Type::kBool, channels}, thresholds.mask.data())},
      {{"inclusive", int64_t{thresholds.inclusive}}}, {Type::kBits, editor.shape(input)});
  const Node* pool = layer.chain.pool;
  if (pool == nullptr) return bits;
  return editor.Add(pool->op, {bits}, pool->attributes, {Type::kBits, layer.image});
}

// Sums of n terms that are 1 or -1 are even or odd as n is. Zeros, in the activation or in the
// padding, change n.
int64_t SpacingOfSums(const Layer& layer) {
  const bool pads_zeros =
      layer.window.Int("pad_value") == 0 && !AllZero(layer.window.ExtentsOf("pads"));
  return layer.chain.planes.size() > 1 || (pads_zeros && layer.kernel[3] % 2 != 0) ? 1 : 2;
}

ScaledSums AddLayer(Editor& editor, const Node& node, const Layer& layer,
                    const PackedWeights& weights) {
  const ValueId input = Materialise(editor, layer.chain.input);
  std::vector<ValueId> inputs;
  inputs.reserve(3);
  for (const Thresholds& plane : layer.chain.planes) {
    inputs.push_back(AddBits(editor, layer, input, plane));
  }
  inputs.insert(inputs.begin() + 1,
                editor.AddConstant({Type::kBits, layer.kernel}, weights.bits.data()));
  const ValueType& type = editor.type(node.outputs[0]);
  const ValueId sums = editor.Reshape(
      editor.Add(QUERN_OP_BINARY_CONV, inputs, layer.window, {type.element, layer.result}),
      type.shape);

  Shape per_output(type.rank(), 1);
  per_output.back() = layer.kernel[0];
  const ValueId scales = editor.AddConstant({type.element, per_output}, weights.scales.data());
  const bool unscaled = std::ranges::count(weights.scales, 1) == layer.kernel[0];
  editor.Replace(node.outputs[0],
                 unscaled ? sums : editor.Add(QUERN_OP_MUL, {sums, scales}, {}, type));
  return {sums, scales, Product(layer.kernel) / layer.kernel[0], SpacingOfSums(layer)};
}

}  // namespace

void RecogniseOneBitLayers(Editor& editor) {
  KnownSums known;
  bool seen_levels = false;
  for (const Node& node : editor.graph().nodes) {
    seen_levels |=
        node.op == QUERN_OP_SIGN || node.op == QUERN_OP_LESS || node.op == QUERN_OP_LESS_OR_EQUAL;
    if (!seen_levels || !HasConstantWeights(editor, node)) continue;
    if (editor.type(node.inputs[0]).count() == 0) continue;
    editor.StandIn(node);
    const std::optional<Layer> layer = node.op == QUERN_OP_CONV
                                           ? FromConvolution(editor, node, known)
                                           : FromMatMul(editor, node, known);
    if (!layer || Product(layer->kernel) / layer->kernel[0] > kMaxTerms) continue;
    if (const std::optional<PackedWeights> weights = Pack(editor, node, *layer)) {
      known[node.outputs[0]] = AddLayer(editor, node, *layer, *weights);
    }
  }
}

}  // namespace quern::passes
