#include "runtime/compiler/compiler.h"

#include <string_view>

#include "runtime/cancellation.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/specialise.h"

namespace quern {

StatusOr<Compiler> Compiler::Create(std::shared_ptr<Engine> engine, CustomOperators custom) {
  QUERN_ASSIGN(auto reference, engine->OpenReferenceDevice(custom));
  return Compiler(std::move(engine), std::move(custom), std::move(reference));
}

CompileResult Compiler::Compile(const std::shared_ptr<const Device>& device, const Routine& routine,
                                std::span<const Argument> inputs) const {
  StatusOr<Specialised> graph = BuildGraph(*device, routine, inputs);
  if (!graph.ok()) return {graph.status()};
  auto stage = CompileStage(*std::move(graph), IsOracle() ? reference_ : device,
                            [&] { return FallbacksOf(*device); });
  // A plugin may have reported it as another failure, or have made do with a worse plan.
  if (Status status = CheckCancelled(); !status.ok()) return {status};
  const bool device_failed = !stage.ok() && !absl::IsCancelled(stage.status());
  return {std::move(stage), device_failed};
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
