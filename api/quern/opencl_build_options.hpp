// Options for an OpenCL build, as an ordered set. Header-only, C++17.
//
// The same options give the same text in whatever order they were added, and so find the same
// cached program.

#ifndef QUERN_OPENCL_BUILD_OPTIONS_HPP_
#define QUERN_OPENCL_BUILD_OPTIONS_HPP_

#include <initializer_list>
#include <set>
#include <string>
#include <utility>

namespace quern::opencl {

class BuildOptions {
 public:
  using Set = std::set<std::string>;

  BuildOptions() = default;
  BuildOptions(std::initializer_list<std::string> options) { AddMany(options); }

  // An option and its value are one element: "-DTILE=8", "-I include".
  BuildOptions& Add(std::string option) {
    if (!option.empty()) options_.insert(std::move(option));
    return *this;
  }
  BuildOptions& AddIf(bool condition, std::string option) {
    return condition ? Add(std::move(option)) : *this;
  }
  BuildOptions& AddEither(bool condition, std::string if_true, std::string if_false) {
    return Add(std::move(condition ? if_true : if_false));
  }
  BuildOptions& AddMany(const Set& options) {
    for (const std::string& option : options) Add(option);
    return *this;
  }
  BuildOptions& AddManyIf(bool condition, const Set& options) {
    return condition ? AddMany(options) : *this;
  }
  // Adds "-Dname=value".
  BuildOptions& Define(const std::string& name, const std::string& value) {
    return Add("-D" + name + "=" + value);
  }
  BuildOptions& Define(const std::string& name, long long value) {
    return Define(name, std::to_string(value));
  }

  const Set& options() const { return options_; }

  // The options in order, joined by spaces.
  std::string ToString() const {
    std::string text;
    for (const std::string& option : options_) text += (text.empty() ? "" : " ") + option;
    return text;
  }

 private:
  Set options_;
};

}  // namespace quern::opencl

#endif  // QUERN_OPENCL_BUILD_OPTIONS_HPP_
