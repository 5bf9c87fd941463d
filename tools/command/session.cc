#include "tools/command/session.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

void ShowAll(void* /*context*/, int32_t /*level*/, const char* message) { Tell(message); }

void ShowWarnings(void* /*context*/, int32_t level, const char* message) {
  if (level >= QUERN_LOG_WARNING) Tell(absl::StrCat("warning: ", message));
}

// At most a line a second. Short work stays silent, unless it is what the user asked for.
template <bool kFromTheStart>
int32_t ShowProgress(void* /*context*/, const char* activity, size_t done, size_t total) {
  static const Stopwatch since_first_report;
  static std::atomic<int> shown_in_second = kFromTheStart ? -1 : 0;
  const int second = static_cast<int>(since_first_report.ms() / 1000);
  if (shown_in_second.exchange(second) < second) {
    Tell(absl::StrCat(activity, ": ", done, " of ", total));
  }
  return 0;
}

}  // namespace

Options EngineOptions(const Request& request) {
  Options options;
  try {
    for (const auto& [name, value] : request.engine_options) options.Set(name, value);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (!request.profile.empty()) options.Set("profile", "true");

  quern_callbacks callbacks = {};
  callbacks.log = request.verbose ? ShowAll : ShowWarnings;
  callbacks.progress =
      request.engine_options.contains("tune") ? ShowProgress<true> : ShowProgress<false>;
  options.SetCallbacks(callbacks);
  return options;
}

std::string DeviceText(const quern_device_info& device) {
  return OneLine(absl::StrCat(device.target, ": ", device.name));
}

template <typename Make>
auto Session::Timed(const Make& make) {
  const Stopwatch watch;
  auto made = make();
  load_ms += watch.ms();
  return made;
}

Session::Session(const Request& request, Missing missing)
    : options(EngineOptions(request)),
      graph(Timed([&] { return Graph(request.model); })),
      inputs(GatherInputs(graph, request, missing)),
      engine(Timed([&] { return Engine(options); })),
      program(Timed([&] { return Program(engine, graph); })),
      instance(Timed([&] {
        Instance prepared(program);
        Bind(inputs, prepared);
        prepared.Prepare();
        return prepared;
      })) {}

void Session::ReportFallback() const {
  const std::vector<const quern_step*> steps = instance.steps();
  const auto declined = [](const quern_step* step) { return *step->fallback != '\0'; };
  const auto first = std::ranges::find_if(steps, declined);
  if (first == steps.end()) return;
  Tell(absl::StrCat(std::ranges::count_if(steps, declined), " of ", steps.size(),
                    " layers fall back from ", program.device().target, ", first \"",
                    (*first)->name, "\" to ", (*first)->target, ": ", (*first)->fallback));
}

}  // namespace quern::tools
