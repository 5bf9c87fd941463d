// When each step, job and task of a run began or ended, for the option "trace_tasks".

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_TASK_TRACE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_TASK_TRACE_H_

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace quern::cpu_jit {

class TaskTrace {
 public:
  enum Event : char { kStep = 's', kJob = 'j', kTaskEnd = 't', kEnd = 'e' };

  void Begin() { events_.clear(); }
  void Mark(Event event) { events_.emplace_back(event, std::chrono::steady_clock::now()); }

  // Ends the run, and gives each event's letter and nanoseconds, as in " s0 j90 t4100 t8000 e8050".
  std::string Finish() {
    Mark(kEnd);
    std::string text;
    for (const auto& [event, time] : events_) {
      text += {' ', event};
      absl::StrAppend(&text, std::chrono::nanoseconds(time - events_[0].second).count());
    }
    return text;
  }

 private:
  std::vector<std::pair<Event, std::chrono::steady_clock::time_point>> events_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_TASK_TRACE_H_
