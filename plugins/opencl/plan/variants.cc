#include "plugins/opencl/plan/variants.h"

#include <algorithm>
#include <numeric>

#include "plugins/opencl/steps/lower.h"

namespace quern::opencl {
namespace {

struct Choice {
  std::string layer;
  std::vector<size_t> untried;  // Variants; the next is at the back.
  size_t variant = 0;
  Candidate candidate = {};
};

Choice RankVariants(const Graph& graph, const Step& step, const Winners& winners) {
  Choice choice = {step.nodes.empty() ? step.implementation : graph.nodes[step.nodes[0]].name,
                   std::vector<size_t>(step.variants.size())};
  std::iota(choice.untried.rbegin(), choice.untried.rend(), 0);
  if (const auto winner = winners.find(step.tuning_key); winner != winners.end()) {
    std::ranges::stable_partition(
        choice.untried, [&](size_t variant) { return step.variants[variant] != winner->second; });
  }
  return choice;
}

// Works in rounds, so that all programs of a round build at once. One round is the rule. Stops at
// the first step that cannot run, whose candidate says why.
StatusOr<const Choice*> TryVariants(const Context& context, ProgramCache& programs,
                                    const std::vector<Step>& steps, std::vector<Choice>& choices) {
  std::vector<size_t> open(steps.size());
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    std::vector<Candidate*> round;
    for (const size_t i : open) {
      Choice& choice = choices[i];
      choice.variant = choice.untried.back();
      choice.untried.pop_back();
      choice.candidate = MakeCandidate(
          steps[i], choice.variant, context.settings().meaningful_kernel_names ? choice.layer : "");
      round.push_back(&choice.candidate);
    }
    QUERN_TRY(BuildCandidates(context, programs, round, /*trial=*/false));
    std::erase_if(open, [&](size_t i) { return choices[i].candidate.dispatches.ok(); });
    for (const size_t i : open) {
      const Status& status = choices[i].candidate.dispatches.status();
      if (status.raw_code() != QUERN_UNSUPPORTED || choices[i].untried.empty()) return &choices[i];
      context.host().Log(QUERN_LOG_DEBUG, "trying another variant of layer \"", choices[i].layer,
                         "\": ", status.message());
    }
  }
  return nullptr;
}

void FixExtents(const Graph& graph) {
  for (const Value& value : graph.values) std::ranges::for_each(value.type.shape, &Extent::Fix);
}

BuiltStep Finished(const Step& step, Choice choice) {
  const std::string& variant = step.variants[choice.variant];
  return {step.nodes, absl::StrCat("cl:", step.implementation, variant.empty() ? "" : ":", variant),
          std::move(choice.candidate)};
}

}  // namespace

StatusOr<std::vector<BuiltStep>> BuildSteps(const Context& context, ProgramCache& programs,
                                            const Graph& graph, Target target,
                                            FindWinners find_winners) {
  if (context.settings().tune) FixExtents(graph);
  QUERN_ASSIGN(const std::vector<Step> steps, Lower(graph, target));
  QUERN_ASSIGN(const Winners winners, find_winners(steps));
  if (std::ranges::any_of(steps, [&](const Step& step) {
        return step.key_varies && winners.contains(step.tuning_key);
      })) {
    FixExtents(graph);
    return BuildSteps(context, programs, graph, target, find_winners);
  }
  std::vector<Choice> choices;
  choices.reserve(steps.size());
  for (const Step& step : steps) choices.push_back(RankVariants(graph, step, winners));

  QUERN_ASSIGN(const Choice* failed, TryVariants(context, programs, steps, choices));
  if (failed != nullptr) {
    const size_t limit = failed->candidate.exceeded_group_size;
    if (limit == 0 || limit >= target.capabilities.max_work_group_size) {
      return InContext(failed->candidate.dispatches.status(),
                       absl::StrCat("layer \"", failed->layer, "\""));
    }
    target.capabilities.max_work_group_size = limit;
    return BuildSteps(context, programs, graph, target, find_winners);
  }

  std::vector<BuiltStep> built;
  built.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    built.push_back(Finished(steps[i], std::move(choices[i])));
  }
  return built;
}

}  // namespace quern::opencl
