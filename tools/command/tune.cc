#include <iostream>

#include "absl/strings/str_format.h"
#include "tools/command/commands.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"

namespace quern::tools {

void Tune(const Request& request) {
  Request tuning = request;
  tuning.engine_options["tune"] = "true";
  const Stopwatch watch;
  Session session(tuning, Missing::kMakeUp);
  session.instance.Run();  // Reaches the layers whose shapes depend on data.
  session.ReportFallback();
  std::cout << absl::StrFormat("Tuned for %s in %.1f s\n", DeviceText(session.program.device()),
                               watch.ms() / 1000);
  Profile(request, session.instance);
}

}  // namespace quern::tools
