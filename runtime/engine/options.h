// The options of an engine. Each is declared once: the engine's own in options.cc, and a plugin's
// in the options.h of its folder. The C API, the command and Python take their names, defaults and
// help from there.

#ifndef QUERN_RUNTIME_ENGINE_OPTIONS_H_
#define QUERN_RUNTIME_ENGINE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "quern/quern.h"

namespace quern {

// Null past the last.
const quern_option_info* OptionAt(size_t index);

class Options {
 public:
  // Checks the name and the value.
  Status Set(std::string_view name, std::string_view value);
  Status SetPointer(std::string_view name, void* value);
  void Reset(std::string_view name);

  // The value or the default; null if there is no such option.
  const char* Find(std::string_view name) const;
  std::string_view Text(std::string_view name) const { return Find(name); }
  bool Bool(std::string_view name) const { return Text(name) == "true"; }
  int64_t Int(std::string_view name) const;

  void* Pointer(std::string_view name) const;
  bool HasPointers() const { return !pointers_.empty(); }

  // Fills in the defaults that depend on the machine or on other options.
  void Resolve();

  // The options that are set, and that a plugin must list to be given them.
  std::vector<std::string> NeedingSupport() const;

  quern_callbacks callbacks = {};

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::map<std::string, void*, std::less<>> pointers_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_OPTIONS_H_
