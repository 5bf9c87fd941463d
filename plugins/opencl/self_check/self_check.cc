#include "plugins/opencl/self_check/self_check.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "plugins/opencl/cache/fingerprint.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/kernels/sources.h"
#include "plugins/opencl/plan/constants.h"
#include "plugins/opencl/steps/lower.h"

namespace quern::opencl {
namespace {

using Answers = std::vector<std::vector<float>>;

constexpr std::string_view kFailure = "failure";

// Of the largest answer. It allows for operands of 11 bits and for Vulkan's exp, and is less than
// one term of any sum.
constexpr float kTolerance = 4e-3f;

std::string Conditions(const Context& context) {
  const Settings& settings = context.settings();
  std::string text =
      absl::StrCat(settings.compiler_options, "\n", settings.precision, "\n", settings.winograd,
                   settings.half_sums, context.capabilities().gpu);
  for (const SourceFile& file : EmbeddedSources()) absl::StrAppend(&text, file.text);
  return Fingerprint(text);
}

bool Uses(std::span<const BuiltStep> steps, const KernelFamily& family) {
  return std::ranges::any_of(steps, [&](const BuiltStep& step) {
    return std::ranges::any_of(family.implementations, [&](std::string_view implementation) {
      return step.implementation.starts_with(absl::StrCat("cl:", implementation));
    });
  });
}

bool HasKernels(const KernelFamily& family, const Target& target) {
  Problems problem;
  family.add_problem(problem);
  return std::ranges::all_of(problem.graph.nodes, [&](const Node& node) {
    return DeclineReason(problem.graph, node, target).empty();
  });
}

// No problem is large enough for Winograd's algorithm to be the default.
StatusOr<Winners> PreferWinograd(const std::vector<Step>& steps) {
  Winners winners;
  for (const Step& step : steps) {
    for (const std::string& variant : step.variants) {
      if (variant.starts_with("winograd")) winners.try_emplace(step.tuning_key, variant);
    }
  }
  return winners;
}

// What a launch is to write starts as NaN, and so cannot be right by chance.
StatusOr<Buffer> BufferFor(const Context& context, const Storage& storage,
                           const Problems& problems) {
  switch (storage.kind) {
    case Storage::Kind::kInput:
      return context.NewBuffer(storage.bytes, problems.inputs[storage.index].data());
    case Storage::Kind::kConstant: {
      QUERN_ASSIGN(const auto constant, Constants(context).Get(storage));
      return *constant;
    }
    case Storage::Kind::kCounters:
      return context.NewZeros(storage.bytes);
    default:
      return context.NewBuffer(storage.bytes, std::string(storage.bytes, '\xff').data());
  }
}

// On a queue of its own, since the application's may be waiting for the application.
StatusOr<Answers> Solve(const Context& context, const std::vector<BuiltStep>& steps,
                        const Problems& problems) {
  Answers answers(problems.answers.size());
  std::map<const Storage*, Buffer> buffers;
  QUERN_ASSIGN(Queue queue, context.NewQueue(0));
  QueueStream stream(context, std::move(queue));
  for (const BuiltStep& step : steps) {
    for (size_t i = 0; i < step.candidate.launches.size(); ++i) {
      const Dispatch& dispatch = (*step.candidate.dispatches)[i];
      const std::vector<Argument>& arguments = step.candidate.launches[i].arguments;
      QUERN_ASSIGN(const KernelObject kernel, dispatch.kernel.NewObject(context.cl()));
      for (size_t j = 0; j < arguments.size(); ++j) {
        const Storage* storage = StorageOf(arguments[j]);
        if (storage != nullptr && !buffers.contains(storage)) {
          QUERN_ASSIGN(buffers[storage], BufferFor(context, *storage, problems));
        }
        cl_mem memory = storage != nullptr ? buffers[storage].get() : nullptr;
        QUERN_TRY(SetArgument(context.cl(), kernel.get(), j, arguments[j], memory));
      }
      for (int32_t round = 0; round < dispatch.rounds; ++round) {
        QUERN_TRY(dispatch.Enqueue(context.cl(), stream.get(), kernel.get(), nullptr, round));
      }
    }
  }
  for (const auto& [storage, buffer] : buffers) {
    if (storage->kind != Storage::Kind::kOutput) continue;
    answers[storage->index].resize(storage->bytes / sizeof(float));
    QUERN_TRY(stream.Read({buffer.get(), 0}, answers[storage->index].data(), storage->bytes));
  }
  QUERN_TRY(stream.Wait());
  return answers;
}

// Empty if there is none.
std::string FirstDifference(std::span<const float> actual, std::span<const float> expected) {
  const auto [least, most] = std::ranges::minmax(expected);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= kTolerance * std::max(-least, most)) continue;
    return absl::StrCat("element ", i, " is ", actual[i], " and should be ", expected[i]);
  }
  return "";
}

}  // namespace

SelfCheck::SelfCheck(const Context& context, ProgramCache& programs)
    : context_(context), programs_(programs), conditions_(Conditions(context)) {}

std::string SelfCheck::NoteName(std::string_view subject) const {
  return absl::StrCat("self-check ", conditions_, " ", subject);
}

Status SelfCheck::KnownVerdict() {
  if (!context_.settings().self_check) return OkStatus();
  const std::optional<std::string> failure = programs_.FindNote(NoteName(kFailure));
  if (!failure) return OkStatus();
  return Error(QUERN_UNAVAILABLE, "\"", context_.device().name, "\" with the driver ",
               context_.device().driver_version, " computes wrongly: in the self-check of ",
               *failure, ". Update the driver, or choose another device");
}

Status SelfCheck::VerdictFor(std::span<const BuiltStep> steps, const Target& target) {
  if (!context_.settings().self_check) return OkStatus();
  const std::lock_guard lock(mutex_);
  QUERN_TRY(KnownVerdict());
  std::vector<const KernelFamily*> unchecked;
  for (const KernelFamily& family : KernelFamilies()) {
    if (Uses(steps, family) && !programs_.FindNote(NoteName(family.name)) &&
        HasKernels(family, target)) {
      unchecked.push_back(&family);
    }
  }
  if (unchecked.empty()) return OkStatus();
  QUERN_TRY(Check(unchecked, target));
  return KnownVerdict();
}

// Records verdicts, and fails only if it can reach none.
Status SelfCheck::Check(std::span<const KernelFamily* const> families, const Target& target) {
  Problems problems;
  for (const KernelFamily* family : families) family->add_problem(problems);

  ProgramCache transient(context_, ProgramCache::Keeping::kInMemory);
  const auto steps = BuildSteps(context_, transient, problems.graph, target, PreferWinograd);
  const StatusOr<Answers> answers = steps.ok() ? Solve(context_, *steps, problems) : steps.status();
  QUERN_TRY(InContext(answers.status(), "the device's self-check"));
  for (size_t i = 0; i < families.size(); ++i) {
    const std::string difference = FirstDifference((*answers)[i], problems.answers[i]);
    if (!difference.empty()) {
      programs_.KeepNote(NoteName(kFailure), absl::StrCat(families[i]->name, ", ", difference));
      break;
    }
    programs_.KeepNote(NoteName(families[i]->name), "passed");
    context_.host().Log(QUERN_LOG_INFO, "passed the self-check of ", families[i]->name);
  }
  return OkStatus();
}

}  // namespace quern::opencl
