#include "runtime/compiler/free_axes.h"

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
  for (const AxisReport& axis : axes) key.free.push_back(first_places[axis.input] + axis.axis);

  QUERN_ASSIGN(const std::shared_ptr<const Stage> stage,
               compiler.Compile(device, routine, dense, Domain(key.numbers, {}, key.free)).stage);
  for (size_t i = 0; i < axes.size(); ++i) axes[i].fixed_by = FixedBy(*stage, key.free[i]);
  return OkStatus();
}

}  // namespace quern
