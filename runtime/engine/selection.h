// Plugins report facts about their devices; this is where the runtime chooses among them.

#ifndef QUERN_RUNTIME_ENGINE_SELECTION_H_
#define QUERN_RUNTIME_ENGINE_SELECTION_H_

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/engine/device.h"
#include "runtime/engine/plugins.h"
#include "runtime/engine/services.h"

namespace quern {

struct DeviceList {
  Candidates devices;                // The CPU's first, and the rest by target.
  std::vector<std::string> skipped;  // Why a plugin has none.
};

// Asks every plugin, which loads its driver.
DeviceList ListAllDevices(PluginFinder& finder, const PluginHost& host);

// The devices that the options "target" and "device" allow, the best first. At least one.
StatusOr<Candidates> RankDevices(PluginFinder& finder, const PluginHost& host);

// What to do about an option that the plugin cannot honour.
enum class IfUnsupported { kFail, kDrop };

StatusOr<std::shared_ptr<const Device>> OpenDevice(
    const std::shared_ptr<const Candidate>& candidate, const PluginHost& host,
    IfUnsupported if_unsupported);

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_SELECTION_H_
