#include <iostream>
#include <map>

#include "tools/command/commands.h"
#include "tools/command/json.h"
#include "tools/command/session.h"
#include "tools/command/text.h"

namespace quern::tools {

void ListDevices(const Request& request) {
  const Devices devices(EngineOptions(request));
  for (const char* reason : devices.skipped()) Tell(reason);
  if (request.json) {
    std::cout << DevicesJson(devices.usable());
    return;
  }
  Table table("lrlll");
  table.Add({"Target", "Device", "Name", "Platform", "Driver"});
  std::map<std::string, int> listed;
  for (const quern_device_info* device : devices.usable()) {
    table.Add({device->target, std::to_string(listed[device->target]++), device->name,
               device->platform, device->driver});
  }
  table.Print(std::cout);
}

}  // namespace quern::tools
