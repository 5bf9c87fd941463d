#include "runtime/engine/device.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "base/os/fork.h"

namespace quern {
namespace {

const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

Candidate::Candidate(const Plugin& plugin, size_t index, const quern_device_info& info)
    : plugin_(plugin),
      plugin_after_fork_(WithoutInheritedDrivers(plugin)),
      index_(index),
      name_(OrEmpty(info.name)),
      platform_(OrEmpty(info.platform)),
      driver_(OrEmpty(info.driver)),
      info_(info) {
  info_.struct_size = sizeof(info_);
  info_.target = plugin.target;
  info_.name = name_.c_str();
  info_.platform = platform_.c_str();
  info_.driver = driver_.c_str();
}

std::string Candidate::Text() const {
  return absl::StrCat(info_.target, " device \"", name_, "\"");
}

StatusOr<Candidates> ListDevices(const Plugin& plugin, const PluginHost& host) {
  struct Listing {
    const Plugin& plugin;
    Candidates devices;
    Status status;
  } listing = {plugin, {}, {}};
  const auto found = [](void* context, const quern_device_info* given) {
    auto& [plugin, devices, status] = *static_cast<Listing*>(context);
    quern_device_info info = {};
    std::memcpy(&info, given, std::min(given->struct_size, sizeof(info)));
    try {
      devices.push_back(std::make_shared<Candidate>(plugin, devices.size(), info));
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("");  // Without a message, it allocates nothing.
    }
  };
  listing.status = StartDrivers(plugin);
  if (listing.status.ok()) {
    const os::ForkBarrier barrier;  // It loads libraries.
    listing.status.Update(FromError(plugin.list_devices(host.table(), found, &listing)));
  }
  if (listing.devices.empty()) listing.status.Update(Error(QUERN_UNAVAILABLE, "it has no device"));
  QUERN_TRY(InContext(listing.status, absl::StrCat("target \"", plugin.target, "\"")));
  return listing.devices;
}

StatusOr<std::shared_ptr<const Device>> Device::Open(std::shared_ptr<const Candidate> candidate,
                                                     std::unique_ptr<PluginHost> host) {
  const Plugin& plugin = candidate->plugin();
  void* opened = nullptr;
  const Status status = FromError(plugin.open(host->table(), candidate->index(), &opened));
  if (!status.ok()) return InContext(status, "cannot start " + candidate->Text());
  PluginObject backend(opened, plugin.close);
  return std::make_shared<const Device>(std::move(candidate), std::move(host), std::move(backend));
}

Device::Device(std::shared_ptr<const Candidate> candidate, std::unique_ptr<PluginHost> host,
               PluginObject backend)
    : candidate_(std::move(candidate)), host_(std::move(host)), backend_(std::move(backend)) {}

StatusOr<PluginObject> Device::CreateStream() const {
  void* stream = nullptr;
  if (!on_host()) QUERN_TRY(FromError(plugin().create_stream(backend(), &stream)));
  return PluginObject(stream, plugin().release_stream);
}

}  // namespace quern
