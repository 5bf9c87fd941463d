// The arguments of test programs that take any engine option as a flag.

#ifndef QUERN_TESTING_CONFORMANCE_FLAGS_H_
#define QUERN_TESTING_CONFORMANCE_FLAGS_H_

#include <map>
#include <string>
#include <vector>

#include "quern/quern.hpp"

namespace quern::conformance {

class Flags {
 public:
  // Reads --name=value, --name and --no-name. Dashes in a name stand for underscores.
  Flags(int argc, const char* const* argv);

  const std::vector<std::string>& words() const { return words_; }  // What is not a flag.

  // Each removes a flag, and returns its value or `absent`.
  std::string TakeText(const std::string& name, const std::string& absent = "");
  double TakeNumber(const std::string& name, double absent);
  bool TakeSwitch(const std::string& name) { return TakeText(name, "false") != "false"; }

  void Set(const std::string& name, const std::string& value) { values_[name] = value; }
  bool Is(const std::string& name, const std::string& value) const;

  // The flags that have not been taken.
  Options EngineOptions() const;
  const std::map<std::string, std::string>& values() const { return values_; }

 private:
  std::map<std::string, std::string> values_;
  std::vector<std::string> words_;
};

}  // namespace quern::conformance

#endif  // QUERN_TESTING_CONFORMANCE_FLAGS_H_
