#include "runtime/compiler/compiler.h"

#include <string_view>

#include "runtime/cancellation.h"
#include "runtime/compiler/bands/bands.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/specialise.h"
#include "runtime/compiler/stage_key.h"

namespace quern {
namespace {

std::vector<Argument> WithNumbers(std::span<const Argument> inputs, const Domain& domain) {
  std::vector<Argument> numbered(inputs.begin(), inputs.end());
  StageKey key;
  for (Argument& input : numbered) {
    const size_t begin = key.numbers.size();
    key.Append(input, input.elements);
    input.numbers = domain.numbers().Part(begin, key.numbers.size());
  }
  return numbered;
}

}  // namespace

StatusOr<Compiler> Compiler::Create(std::shared_ptr<Engine> engine, CustomOperators custom) {
  QUERN_ASSIGN(auto reference, engine->OpenReferenceDevice(custom));
  return Compiler(std::move(engine), std::move(custom), std::move(reference));
}

CompileResult Compiler::Compile(const std::shared_ptr<const Device>& device, const Routine& routine,
                                std::span<const Argument> inputs, Domain domain) const {
  const auto stage = std::make_shared<Stage>(std::move(domain));
  StatusOr<Specialised> graph = BuildGraph(*device, routine, WithNumbers(inputs, stage->domain));
  Status status = graph.status();
  const bool is_built = status.ok();
  if (is_built) {
    const auto fallbacks = [&] { return FallbacksOf(*device); };
    status = CompileStage(*std::move(graph), IsOracle() ? reference_ : device, fallbacks, *stage);
  }
  if (status.ok()) return {stage};
  if (absl::IsCancelled(status)) return {status};
  if (stage->domain.is_exact()) return {status, is_built};

  // A check may have failed only because it could not tell that two extents are equal.
  device->host().Log(QUERN_LOG_INFO,
                     "compiling for these shapes alone, since with free axes: ", status.message());
  return Compile(device, routine, inputs, stage->domain.Exact());
}

StatusOr<Specialised> Compiler::BuildGraph(const Device& device, const Routine& routine,
                                           std::span<const Argument> inputs) const {
  const BuilderOptions options = {
      .memory_limit = static_cast<size_t>(engine_->options().Int("memory_limit")),
      .custom = &custom_,
      .takes_composite = [&](const Graph& composite) { return TakesAll(device, composite); },
      .may_fall_back = engine_->options().Bool("fallback")};
  QUERN_ASSIGN(Specialised specialised, Specialise(routine, inputs, options));
  QUERN_ASSIGN(specialised.graph, IsOracle()
                                      ? Legalise(specialised.graph)
                                      : Optimise(specialised.graph, options.takes_composite));
  // A GPU needs whole images to be busy.
  if (!IsOracle() && device.on_host()) {
    QUERN_ASSIGN(specialised.graph, InBands(std::move(specialised.graph)));
  }
  return specialised;
}

std::vector<std::shared_ptr<const Device>> Compiler::FallbacksOf(const Device& device) const {
  std::vector<std::shared_ptr<const Device>> devices;
  if (IsOracle() || !engine_->options().Bool("fallback")) return devices;
  if (std::string_view(device.info().target) != "cpu") devices.push_back(engine_->Cpu());
  devices.push_back(reference_);
  std::erase(devices, nullptr);
  return devices;
}

}  // namespace quern
