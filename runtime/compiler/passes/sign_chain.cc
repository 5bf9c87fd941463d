#include "runtime/compiler/passes/sign_chain.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "quern/ops.h"

namespace quern::passes {
namespace {

constexpr int kMaxChainNodes = 32;
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// An operator that is monotonic in one input while the others are constant. Booleans are 0 and 1.
struct Rule {
  std::string_view op;
  float (*apply)(float a, float b, float c);
  bool only_in_first = false;
  bool has_levels = false;  // Its result is -1, 0 or 1.
};

constexpr Rule kRules[] = {
    {QUERN_OP_MUL, [](float a, float b, float) { return a * b; }},
    {QUERN_OP_ADD, [](float a, float b, float) { return a + b; }},
    {QUERN_OP_SUB, [](float a, float b, float) { return a - b; }},
    {QUERN_OP_DIV, [](float a, float b, float) { return a / b; }, true},
    {QUERN_OP_MAX, [](float a, float b, float) { return std::max(a, b); }},
    {QUERN_OP_MIN, [](float a, float b, float) { return std::min(a, b); }},
    {QUERN_OP_NEG, [](float a, float, float) { return -a; }},
    {QUERN_OP_NOT, [](float a, float, float) { return 1 - a; }},
    {QUERN_OP_CAST, [](float a, float, float) { return a; }},
    {QUERN_OP_RELU, [](float a, float, float) { return std::max(a, 0.0F); }},
    {QUERN_OP_PRELU, [](float a, float b, float) { return a < 0 ? a * b : a; }, true},
    {QUERN_OP_WHERE, [](float a, float b, float c) { return a != 0 ? b : c; }, true},
    {QUERN_OP_SIGN, [](float a, float, float) -> float { return (a > 0) - (a < 0); }, true, true},
    {QUERN_OP_LESS, [](float a, float b, float) -> float { return a < b; }, false, true},
    {QUERN_OP_LESS_OR_EQUAL, [](float a, float b, float) -> float { return a <= b; }, false, true},
};
constexpr const Rule* kMultiply = &kRules[0];

struct Link {
  const Rule* rule;
  size_t variable = 0;                               // Which input comes from the link before.
  std::array<std::vector<float>, 3> constants = {};  // The others, for each channel.
};

// NaN if the arithmetic gives that anywhere, as infinity times 0 does.
float Evaluate(std::span<const Link> links, int64_t channel, float x) {
  for (const Link& link : links) {
    std::array<float, 3> inputs = {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!link.constants[i].empty()) inputs[i] = link.constants[i][channel];
    }
    inputs[link.variable] = x;
    x = link.rule->apply(inputs[0], inputs[1], inputs[2]);
    if (std::isnan(x)) break;
  }
  return x;
}

// A finite constant that is broadcast to the view's source, if it varies only by the view's
// channel.
std::optional<std::vector<float>> PerChannel(const Editor& editor, ValueId constant,
                                             const View& view) {
  const std::optional<std::vector<float>> numbers = editor.Floats(constant);
  const auto map =
      StridedMap::Broadcast(editor.shape(constant), editor.shape(view.source)).Then(view.map);
  if (!numbers || !map) return std::nullopt;
  const int64_t channels = view.shape.back();
  const auto axes = map->ByAxis({Product(view.shape) / channels, channels});
  const auto moves = [](const StridedMap::Loop& loop) { return loop.stride != 0; };
  if (!axes || std::ranges::any_of(axes->front(), moves)) return std::nullopt;
  const StridedMap along_channels(axes->back(), map->offset());
  std::vector<float> row(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    row[channel] = (*numbers)[along_channels.SourceOf(channel)];
    if (!std::isfinite(row[channel])) return std::nullopt;
  }
  return row;
}

// The node that makes the view's source, as a link.
std::optional<Link> AsLink(const Editor& editor, const Node& node, const View& view) {
  const Rule* rule = std::ranges::find(kRules, node.op, &Rule::op);
  if (rule == std::end(kRules)) return std::nullopt;
  Link link = {rule};
  int variables = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!editor.IsConstant(node.inputs[i])) {
      link.variable = i;
      ++variables;
    } else if (auto row = PerChannel(editor, node.inputs[i], view)) {
      link.constants[i] = *std::move(row);
    } else {
      return std::nullopt;
    }
  }
  const ValueType& input = editor.type(node.inputs[link.variable]);
  const bool reads_bool =
      node.op == QUERN_OP_CAST || node.op == QUERN_OP_NOT || node.op == QUERN_OP_WHERE;
  const bool turns_back = node.op == QUERN_OP_PRELU &&
                          std::ranges::any_of(link.constants[1], [](float x) { return x < 0; });
  if (variables != 1 || (rule->only_in_first && link.variable != 0) || turns_back ||
      input != ValueType{reads_bool ? Type::kBool : Type::kFloat32, editor.shape(view.source)}) {
    return std::nullopt;
  }
  return link;
}

// The numbers that a chain's input can be, counted in ascending order from -reach to reach.
struct Domain {
  int64_t reach = std::bit_cast<int32_t>(kLargest);
  int64_t spacing = 0;  // Of integers; 0 for all finite floats.

  int64_t last() const { return spacing == 0 ? 2 * reach : 2 * reach / spacing; }

  float At(int64_t index) const {
    if (spacing != 0) return static_cast<float>(index * spacing - reach);
    const float magnitude = std::bit_cast<float>(static_cast<int32_t>(std::abs(index - reach)));
    return index < reach ? -magnitude : magnitude;
  }
};

struct Trace {
  View input;
  Domain domain;
  std::vector<Link> links;
  const Node* pool = nullptr;
  size_t links_after_pool = 0;
};

Trace TraceBack(const Editor& editor, const View& activation, const KnownSums& known_sums,
                bool may_pool) {
  Trace trace = {activation, {}, {}};
  View& view = trace.input;
  for (int count = 0; count < kMaxChainNodes; ++count) {
    const Node* node = editor.Producer(view.source);
    if (node == nullptr) break;
    if (const auto known = known_sums.find(view.source); known != known_sums.end()) {
      const ScaledSums& sums = known->second;
      if (auto scales = PerChannel(editor, sums.scales, view)) {
        trace.links.push_back({kMultiply, 0, {{{}, *std::move(scales), {}}}});
        trace.domain = {sums.reach, sums.spacing};
        view.source = sums.sums;
      }
      break;
    }
    if (const std::optional<StridedMap> movement = MovementOf(editor, *node)) {
      const std::optional<StridedMap> map = movement->Then(view.map);
      if (!map) break;
      view = {node->inputs[0], *map, view.shape};
    } else if (node->op == QUERN_OP_MAX_POOL && may_pool && trace.pool == nullptr &&
               IsWhole(editor, view) && view.shape == editor.shape(view.source) &&
               editor.type(node->inputs[0]).count() != 0) {
      trace.pool = node;
      trace.links_after_pool = trace.links.size();
      view = WholeOf(editor, node->inputs[0]);
    } else if (std::optional<Link> link = AsLink(editor, *node, view)) {
      view.source = node->inputs[link->variable];
      trace.links.push_back(*std::move(link));
    } else {
      break;
    }
  }
  std::ranges::reverse(trace.links);
  return trace;
}

// The scale s, if the chain can give nothing but -s, 0 and s.
std::optional<float> FindScale(std::span<const Link> links, int64_t channels) {
  const auto last = std::ranges::find_if(links.rbegin(), links.rend(),
                                         [](const Link& link) { return link.rule->has_levels; });
  if (last == links.rend()) return std::nullopt;
  const int lowest = last->rule->op == QUERN_OP_SIGN ? -1 : 0;
  float scale = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int level = lowest; level <= 1; ++level) {
      const float size =
          std::abs(Evaluate(links.last(last - links.rbegin()), channel, static_cast<float>(level)));
      if (scale == 0) scale = size;
      if (size != 0 && size != scale) return std::nullopt;
    }
  }
  return std::isnormal(scale) ? std::optional(scale) : std::nullopt;
}

// Where a bit changes in one channel: it is `above` past the domain's number `index`.
struct Edge {
  int64_t index;  // -1 if it never changes.
  bool above;

  bool operator==(const Edge&) const = default;
};

Edge FindEdge(const Domain& domain, absl::FunctionRef<bool(float)> bit) {
  int64_t low = 0, high = domain.last();
  const bool above = bit(domain.At(high));
  if (bit(domain.At(low)) == above) return {-1, above};
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (bit(domain.At(middle)) == above ? high : low) = middle;
  }
  return {low, above};
}

bool IsSubnormal(float x) { return std::fpclassify(x) == FP_SUBNORMAL; }

Thresholds Spell(const std::vector<Edge>& edges, const Domain& domain, bool inclusive) {
  Thresholds thresholds = {{}, {}, inclusive};
  for (const auto [index, above] : edges) {
    // A bit that never changes gets a comparison that is always true, or else always false.
    thresholds.mask.push_back(index < 0 && !inclusive ? !above : above);
    thresholds.values.push_back(index < 0             ? (inclusive ? -kInfinity : kInfinity)
                                : domain.spacing != 0 ? domain.At(index) + 0.5F
                                                      : domain.At(index + inclusive));
  }
  return thresholds;
}

// Backends may take subnormal numbers for 0, which would turn x > -1e-45 into x > 0. So this
// chooses the comparison that needs fewer of them, and moves those that are left to where they
// give the same bits for all other numbers.
Thresholds SpellSafely(const std::vector<Edge>& edges, const Domain& domain) {
  const Thresholds strict = Spell(edges, domain, false), inclusive = Spell(edges, domain, true);
  Thresholds best = std::ranges::count_if(strict.values, IsSubnormal) <=
                            std::ranges::count_if(inclusive.values, IsSubnormal)
                        ? strict
                        : inclusive;
  for (float& value : best.values) {
    if (!IsSubnormal(value)) continue;
    value =
        (value > 0) == best.inclusive ? std::copysign(std::numeric_limits<float>::min(), value) : 0;
  }
  return best;
}

}  // namespace

std::optional<SignChain> FindSignChain(const Editor& editor, const View& activation,
                                       const KnownSums& known_sums, bool may_pool) {
  const Trace trace = TraceBack(editor, activation, known_sums, may_pool);
  const int64_t channels = activation.shape.back();
  const std::optional<float> scale = FindScale(trace.links, channels);
  if (!scale || editor.type(trace.input.source).element != Type::kFloat32) return std::nullopt;

  SignChain chain = {trace.input, {}, trace.pool, {}, *scale};
  const auto after_pool = std::span(trace.links).last(trace.links_after_pool);
  std::vector<Edge> positive, not_negative;
  for (int64_t channel = 0; channel < channels; ++channel) {
    // Pooling bits is an OR, so they must rise with what the graph pools.
    const float low = Evaluate(after_pool, channel, -kLargest);
    const float high = Evaluate(after_pool, channel, kLargest);
    chain.flipped.push_back(low > high);
    const auto level = [&](float x) {
      return Evaluate(trace.links, channel, x) * (low > high ? -1.0F : 1.0F);
    };
    if (std::isunordered(low, high) ||
        std::isunordered(level(trace.domain.At(0)), level(trace.domain.At(trace.domain.last())))) {
      return std::nullopt;
    }
    positive.push_back(FindEdge(trace.domain, [&](float x) { return level(x) > 0; }));
    not_negative.push_back(FindEdge(trace.domain, [&](float x) { return level(x) >= 0; }));
  }
  chain.planes.push_back(SpellSafely(positive, trace.domain));
  if (not_negative != positive) chain.planes.push_back(SpellSafely(not_negative, trace.domain));
  return chain;
}

}  // namespace quern::passes
