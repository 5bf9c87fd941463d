#include <iostream>
#include <string_view>

#include "absl/strings/str_format.h"
#include "tools/command/commands.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"

namespace quern::tools {

void Tune(const Request& request) {
  Request tuning = request;
  const auto target = request.engine_options.find("target");
  if (target != request.engine_options.end() && target->second != "cpu") {
    tuning.engine_options["tune"] = "true";
  }
  const Stopwatch watch;
  Session session(tuning, Missing::kMakeUp);
  const quern_device_info& device = session.program.device();
  if (device.target == std::string_view("cpu")) {  // The target "auto" may end here too.
    std::cout << "Nothing to tune on " << DeviceText(device)
              << ", whose kernels are generated for it. To tune a GPU, give --target opencl.\n";
  } else {
    session.instance.Run();  // Reaches the layers whose shapes depend on data.
    session.ReportFallback();
    std::cout << absl::StrFormat("Tuned for %s in %.1f s\n", DeviceText(session.program.device()),
                                 watch.ms() / 1000);
  }
  Profile(request, session.instance);
}

}  // namespace quern::tools
