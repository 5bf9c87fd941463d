// A plugin's `review`, called without the runtime, which never sends what a newer one might.

#ifndef QUERN_TESTING_CONFORMANCE_REVIEWER_H_
#define QUERN_TESTING_CONFORMANCE_REVIEWER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "quern/plugin.h"

namespace quern::conformance {

// It is the plugin's host, with one thread. A plugin's error is thrown as std::runtime_error.
class Reviewer : private quern_host {
 public:
  // Opens the device of that name. Options that are not given have their defaults.
  Reviewer(const quern_plugin& plugin, std::string_view device,
           std::map<std::string, std::string> options);
  Reviewer(const Reviewer&) = delete;
  ~Reviewer() { plugin_.close(backend_); }

  bool TakesAll(const quern_plugin_graph& graph) const;

 private:
  size_t FindDevice(std::string_view name) const;

  const quern_plugin& plugin_;
  std::map<std::string, std::string> options_;
  void* backend_ = nullptr;
};

// For the running suite's device. Null if the suite is skipped, or was given no plugin's file.
std::unique_ptr<Reviewer> OpenReviewer();

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_REVIEWER_H_
