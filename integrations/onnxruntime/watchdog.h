// Cancels quern's runs when ONNX Runtime's are told to terminate.
//
// ONNX Runtime looks at that flag only between nodes, and a whole network may be one node. Nobody
// is told when it is set, so one thread of the process polls it while there are runs.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_WATCHDOG_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_WATCHDOG_H_

#include <mutex>
#include <thread>
#include <vector>

#include "quern/quern.h"

namespace quern::ort {

class Watchdog {
 public:
  // While it lives, the instance works on this thread for a run of that session.
  class Scope {
   public:
    Scope(const void* session, quern_instance* instance);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    friend class Watchdog;

    const void* const session_;
    quern_instance* const instance_;
    const std::thread::id thread_ = std::this_thread::get_id();
  };

  static Watchdog& Get();

  // The calling thread begins and ends a run of the session. The flag is borrowed meanwhile.
  void BeginRun(const void* session, const bool* terminate);
  void EndRun(const void* session);

 private:
  struct Run {
    const void* session;
    std::thread::id thread;
    const bool* terminate;
  };

  Watchdog();

  void Poll();
  bool IsTerminated(const Scope& scope) const;

  std::mutex mutex_;
  std::vector<Run> runs_;
  std::vector<const Scope*> scopes_;
  bool polling_ = false;
  int idle_polls_ = 0;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_WATCHDOG_H_
