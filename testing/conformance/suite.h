// Runs random cases on the plugin under test and on the reference, and compares them.

#ifndef QUERN_TESTING_CONFORMANCE_SUITE_H_
#define QUERN_TESTING_CONFORMANCE_SUITE_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "quern/plugin.h"
#include "testing/conformance/case.h"
#include "testing/conformance/flags.h"

// Defines a test by the body that follows, which builds the Case `c`. The arguments after its name
// are those of RunCases.
#define QUERN_CASES(group, name, ...)                             \
  void Make##group##name(Case& c);                                \
  TEST(group, name) { RunCases(Make##group##name, __VA_ARGS__); } \
  void Make##group##name(Case& c)

namespace quern::conformance {

struct Settings {
  uint32_t seed = 1;
  double scale = 1;
  int only_case = -1;
  bool strict = false;                   // A declined node fails its test,
  std::vector<std::string> may_decline;  // unless the test's name matches one of these patterns.
  bool verbose = false;
  std::string skip_reason;
  const quern_plugin* plugin = nullptr;  // If its file was named.
  Flags engine;
};

// Opens the engines, and runs the tests that GoogleTest selects. Returns the exit status.
int RunSuite(const Settings& settings);

// Runs `count` cases times the scale, but no fewer than `least`.
void RunCases(void (*make)(Case& c), int count, int least = 1);

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_SUITE_H_
