#include "runtime/compiler/free_axes.h"

#include <algorithm>

#include "runtime/compiler/stage_key.h"

namespace quern {
namespace {

// A plugin does not say what it has fixed. It has not if it takes twice the extent, or half of it.
std::optional<std::string> FixedBy(const Stage& stage, size_t place) {
  const Domain& domain = stage.domain;
  const int64_t extent = domain.example()[place];
  Symbols::Values values;
  if (!domain.numbers()[place].varies()) {
    const char* node = domain.Probe(place, extent + 1, values);
    return node != nullptr ? node : "";
  }
  const char* node = nullptr;
  for (const int64_t other : {2 * extent, extent / 2}) {
    domain.Probe(place, other, values);
    node = stage.CheckPlans(values);
    if (node == nullptr) return std::nullopt;
  }
  return node;
}

}  // namespace

Status ExplainAxes(const Compiler& compiler, const std::shared_ptr<const Device>& device,
                   const Routine& routine, std::span<const Argument> inputs,
                   std::span<AxisReport> axes) {
  for (AxisReport& axis : axes) axis.fixed_by = "";
  if (!device->plugin().takes_extents()) return OkStatus();

  // The axes are explained for dense inputs.
  std::vector<Argument> dense;
  std::vector<size_t> first_places;
  StageKey key;
  for (const Argument& input : inputs) {
    dense.emplace_back().type = input.type;
    first_places.push_back(key.numbers.size());
    key.Append(dense.back(), nullptr);
  }

  // An imagined earlier call, in which each of the axes differed, and differed from the others.
  Shape before = key.numbers;
  std::vector<size_t> places;
  for (const AxisReport& axis : axes) {
    const auto first = std::ranges::find_if(axes, [&](const AxisReport& other) {
      return &other == &axis || (!axis.name.empty() && other.name == axis.name);
    });
    places.push_back(first_places[axis.input] + axis.axis);
    before[places.back()] = -1 - (first - axes.begin());
  }
  const Domain earlier(before);
  const Domain* const history[] = {&earlier};

  QUERN_ASSIGN(const std::shared_ptr<const Stage> stage,
               compiler.Compile(device, routine, dense, Domain(key.numbers, history)).stage);
  for (size_t i = 0; i < axes.size(); ++i) axes[i].fixed_by = FixedBy(*stage, places[i]);
  return OkStatus();
}

}  // namespace quern
