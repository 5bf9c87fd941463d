#include "runtime/executor/trips.h"

namespace quern {

void Trips::Begin(const Call& call, std::span<const TensorRef* const> inputs,
                  const Layout& layout) {
  layout_ = layout;
  inputs_.assign(inputs.begin(), inputs.end());
  outputs_.resize(call.routine->graph.outputs.size());
  for (std::vector<Result>& results : results_) {
    GrowTo(results, outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      results[i].side = i < layout.carried_count ? layout.carried_side : kHostSide;
    }
  }
  turn_ = 0;
  PointAtResults();

  GrowTo(captures_, inputs.size());
  GrowTo(mirrors_, inputs.size());
  for (size_t i = layout.first_captured; i < inputs.size(); ++i) {
    if (inputs[i]->mirror != nullptr) continue;  // An outer loop's will do.
    mirrors_[i].region = {};
    captures_[i] = *inputs[i];
    captures_[i].mirror = &mirrors_[i];
    inputs_[i] = &captures_[i];
  }
}

Status Trips::Make(Body body, bool compute) {
  QUERN_TRY(body(inputs_, outputs_, compute));
  for (size_t i = 0; compute && i < layout_.carried_count; ++i) {
    inputs_[layout_.first_carried + i] = outputs_[i];
  }
  turn_ = 1 - turn_;
  PointAtResults();
  return OkStatus();
}

void Trips::PointAtResults() {
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = &results_[turn_][i];
}

}  // namespace quern
