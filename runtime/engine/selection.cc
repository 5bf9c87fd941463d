#include "runtime/engine/selection.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "runtime/reference/evaluator.h"

namespace quern {
namespace {

// From the best to the worst.
enum class Rank { kNativeGpu, kTranslatedGpu, kHost, kAccelerator, kEmulator };

Rank RankOf(const std::shared_ptr<const Candidate>& device) {
  const quern_device_info& info = device->info();
  if (info.kind == QUERN_DEVICE_GPU) {
    return info.translated != 0 ? Rank::kTranslatedGpu : Rank::kNativeGpu;
  }
  if (std::string_view(info.target) == "cpu") return Rank::kHost;
  return info.kind == QUERN_DEVICE_ACCELERATOR ? Rank::kAccelerator : Rank::kEmulator;
}

// A number is an index, unless it is too large for one: "4090" is part of a name.
StatusOr<Candidates> FilterByOption(Candidates devices, std::string_view target,
                                    std::string_view wanted) {
  if (size_t index = 0; absl::SimpleAtoi(wanted, &index) && index < 100) {
    if (index < devices.size()) return Candidates{devices[index]};
  } else {
    Candidates matches = devices;
    std::erase_if(matches, [&](const auto& device) {
      return !absl::StrContains(absl::AsciiStrToLower(device->info().name),
                                absl::AsciiStrToLower(wanted));
    });
    if (!matches.empty()) return matches;
  }
  std::vector<std::string> names;
  for (const auto& device : devices) {
    names.push_back(absl::StrCat(names.size(), " \"", device->info().name, "\""));
  }
  return Error(QUERN_NOT_FOUND, "target \"", target, "\" has no device \"", wanted, "\"; it has ",
               absl::StrJoin(names, ", "));
}

StatusOr<Candidates> DevicesOf(std::string_view target, PluginFinder& finder,
                               const PluginHost& host) {
  if (target == "reference") return ListDevices(Plugin(*ReferencePlugin()), host);
  if (target != "auto") {
    QUERN_ASSIGN(const Plugin plugin, finder.Find(target));
    return ListDevices(plugin, host);
  }

  DeviceList list = ListAllDevices(finder, host);
  for (const std::string& reason : list.skipped) {
    host.host().Log(QUERN_LOG_INFO, "passed over ", reason);
  }
  // Other options may be dropped, but the caller's native objects may not.
  std::erase_if(list.devices, [&](const auto& device) {
    return std::ranges::any_of(host.options().NeedingSupport(), [&](const std::string& name) {
      return host.options().Pointer(name) != nullptr && !device->plugin().Honours(name);
    });
  });
  if (!list.devices.empty()) return list.devices;
  return Error(QUERN_UNAVAILABLE, "no plugin has a usable device", list.skipped.empty() ? "" : "; ",
               absl::StrJoin(list.skipped, "; "));
}

// Unless the caller asked for them, "auto" leaves alone the devices that rank below the CPU.
void DropWorseThanHost(Candidates& ranked, Host host) {
  const auto cpu = std::ranges::find(ranked, Rank::kHost, RankOf);
  if (cpu == ranked.end()) return;
  for (auto device = cpu + 1; device != ranked.end(); ++device) {
    host.Log(QUERN_LOG_INFO, "passed over ", (*device)->Text(), ": it is not a GPU");
  }
  ranked.erase(cpu + 1, ranked.end());
}

}  // namespace

DeviceList ListAllDevices(PluginFinder& finder, const PluginHost& host) {
  std::vector<Plugin> plugins = finder.All();
  std::ranges::stable_sort(plugins, {}, [](const Plugin& plugin) {
    const std::string_view target = plugin.target;
    return std::pair(target != "cpu", target != "opencl");
  });
  DeviceList list = {.devices = {}, .skipped = finder.Skipped()};
  for (const Plugin& plugin : plugins) {
    const StatusOr<Candidates> devices = ListDevices(plugin, host);
    if (devices.ok()) {
      list.devices.insert(list.devices.end(), devices->begin(), devices->end());
    } else {
      list.skipped.emplace_back(devices.status().message());
    }
  }
  return list;
}

StatusOr<Candidates> RankDevices(PluginFinder& finder, const PluginHost& host) {
  const std::string_view target = host.options().Text("target");
  QUERN_ASSIGN(Candidates devices, DevicesOf(target, finder, host));
  QUERN_ASSIGN(devices, FilterByOption(std::move(devices), target, host.options().Text("device")));
  std::ranges::stable_sort(devices, {}, RankOf);
  if (target == "auto") {
    DropWorseThanHost(devices, host.host());
  } else {
    devices.resize(1);
  }
  return devices;
}

StatusOr<std::shared_ptr<const Device>> OpenDevice(
    const std::shared_ptr<const Candidate>& candidate, const PluginHost& host,
    IfUnsupported if_unsupported) {
  Options options = host.options();
  for (const std::string& name : options.NeedingSupport()) {
    if (candidate->plugin().Honours(name)) continue;
    Status refusal = Error(QUERN_UNSUPPORTED, "target \"", candidate->info().target,
                           "\" cannot honour the option \"", name, "\"");
    if (if_unsupported == IfUnsupported::kFail) return refusal;
    host.host().Log(QUERN_LOG_INFO, refusal.message(), ", and goes without");
    options.Reset(name);
  }
  auto device = Device::Open(candidate, host.With(options));
  if (device.ok() || if_unsupported == IfUnsupported::kFail) return device;

  // Whether a plugin can honour these depends on the device.
  const size_t before = options.NeedingSupport().size();
  for (const char* hint : {"priority", "throttle", "precision"}) options.Reset(hint);
  if (options.NeedingSupport().size() == before) return device;
  host.host().Log(QUERN_LOG_INFO, device.status().message(), "; trying without hints");
  return Device::Open(candidate, host.With(options));
}

}  // namespace quern
