#include "runtime/engine/engine.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/reference/evaluator.h"

namespace quern {

StatusOr<std::shared_ptr<Engine>> Engine::Create(Options options) {
  options.Resolve();
  QUERN_ASSIGN(auto services, Services::Create(options));
  auto engine = std::make_shared<Engine>(std::move(services), options);
  QUERN_ASSIGN(engine->ranking_, RankDevices(engine->finder_, engine->host_));
  engine->opened_.resize(engine->ranking_.size());
  QUERN_ASSIGN(engine->device_, engine->OpenFrom(0, OkStatus()));
  // The caller's native objects are borrowed no longer, so no other device can be started in them.
  if (options.HasPointers()) engine->ranking_.clear();
  return engine;
}

StatusOr<DeviceList> Engine::ListDevices(Options options) {
  options.Resolve();
  QUERN_ASSIGN(auto services, Services::Create(options));
  Engine engine(std::move(services), options);
  return ListAllDevices(engine.finder_, engine.host_);
}

Engine::Engine(std::shared_ptr<Services> services, const Options& options)
    : host_(std::move(services), options), finder_(options.Text("plugin_path")) {}

StatusOr<std::shared_ptr<const Device>> Engine::OpenFrom(size_t index, Status failure) {
  const auto if_unsupported =
      options().Text("target") == "auto" ? IfUnsupported::kDrop : IfUnsupported::kFail;
  for (; index < ranking_.size(); ++index) {
    if (!failure.ok()) host().Log(QUERN_LOG_WARNING, "passed over a device: ", failure.message());
    if (opened_[index] == nullptr) {
      const auto device = OpenDevice(ranking_[index], host_, if_unsupported);
      failure = device.status();
      if (!device.ok()) continue;
      opened_[index] = *device;
    }
    host().Log(QUERN_LOG_INFO, "chose ", ranking_[index]->Text());
    for (const auto& worse : std::span(ranking_).subspan(index + 1)) {
      host().Log(QUERN_LOG_INFO, "passed over ", worse->Text(), ": it ranks lower");
    }
    return opened_[index];
  }
  return failure;
}

StatusOr<std::shared_ptr<const Device>> Engine::MoveOn(const Device& failed,
                                                       const Status& failure) {
  const std::lock_guard lock(mutex_);
  const auto index = std::ranges::find(opened_, &failed, &std::shared_ptr<const Device>::get);
  return OpenFrom(index - opened_.begin() + 1, failure);
}

std::shared_ptr<const Device> Engine::Cpu() {
  const auto open = [&]() -> StatusOr<std::shared_ptr<const Device>> {
    QUERN_ASSIGN(const Plugin plugin, finder_.Find("cpu"));
    QUERN_ASSIGN(const Candidates devices, quern::ListDevices(plugin, host_));
    return OpenDevice(devices.front(), host_, IfUnsupported::kDrop);
  };
  const std::lock_guard lock(mutex_);
  if (!cpu_) {
    const auto cpu = open();
    if (absl::IsResourceExhausted(cpu.status())) throw std::bad_alloc();
    if (!cpu.ok()) host().Log(QUERN_LOG_WARNING, "no fallback to cpu: ", cpu.status().message());
    cpu_ = cpu.value_or(nullptr);
  }
  return *cpu_;
}

StatusOr<std::shared_ptr<const Device>> Engine::OpenReferenceDevice(
    const CustomOperators& custom) const {
  const Plugin plugin(*ReferencePlugin());
  QUERN_ASSIGN(const Candidates devices, quern::ListDevices(plugin, host_));
  std::unique_ptr<PluginHost> host = host_.With(options());
  PluginObject backend(OpenReference(host->table(), custom), plugin.close);
  return std::make_shared<const Device>(devices.front(), std::move(host), std::move(backend));
}

}  // namespace quern
