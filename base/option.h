// Declaring options, and reading them.
//
// A plugin declares all of its options in one table, options.h in its folder. The list that it
// gives the runtime comes from that table, and reading an option that is not in it does not
// compile. The tables hold only data, so the runtime links them too: it lists and checks the
// released names before any plugin is loaded, and whether or not that plugin is installed.

#ifndef QUERN_BASE_OPTION_H_
#define QUERN_BASE_OPTION_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/host.h"
#include "quern/quern.h"

namespace quern {

// What it means to set an option for a plugin that does not declare it.
enum class Elsewhere {
  kRefused,  // An error, unless the value is the default.
  kIgnored,  // A plugin with no use for it honours it by doing nothing.
};

// Beside the values of quern_option_type. Its name reads "TARGET.NAME", and it is not listed.
inline constexpr int32_t kPointerOption = -1;

struct Option {
  constexpr Option() = default;
  constexpr Option(Elsewhere elsewhere, const char* name, int32_t type, const char* default_value,
                   const char* help, const char* choices = "")
      : elsewhere(elsewhere),
        info{sizeof(quern_option_info), name, type, default_value, choices, help} {}

  Elsewhere elsewhere = Elsewhere::kRefused;
  quern_option_info info = {};
};

template <size_t... kSizes>
constexpr auto JoinOptions(const std::array<Option, kSizes>&... tables) {
  std::array<Option, (kSizes + ...)> joined;
  auto next = joined.begin();
  ((next = std::ranges::copy(tables, next).out), ...);
  return joined;
}

// Those that several plugins honour, each of which puts them into its table.
inline constexpr std::array kSharedOptions = {
    Option(Elsewhere::kIgnored, "profile", QUERN_OPTION_BOOL, "false", "Time each step of a run"),
    Option(Elsewhere::kRefused, "memory_pool", QUERN_OPTION_BOOL, "true",
           "Let tensors whose lives do not overlap share memory"),
    Option(Elsewhere::kRefused, "dump_sources", QUERN_OPTION_PATH, "",
           "A folder to write each built program, or the generated code, into"),
    Option(Elsewhere::kRefused, "single_kernel", QUERN_OPTION_TEXT, "",
           "Run only the layer of this name, to time it; the outputs are then not valid"),
    Option(Elsewhere::kIgnored, "winograd", QUERN_OPTION_BOOL, "true",
           "Allow Winograd convolution, which is faster and a little less exact")};

// The values of a table's options.
template <const auto& kTable>
class OptionReader {
 public:
  // For quern_plugin's `options`.
  static constexpr auto kNames = [] {
    std::array<const char*, kTable.size() + 1> names = {};
    for (size_t i = 0; i < kTable.size(); ++i) names[i] = kTable[i].info.name;
    return names;
  }();

  // A name that the table has, with one of these types.
  template <int32_t... kTypes>
  struct Name {
    consteval Name(const char* text) : text(text) {
      const auto matches = [&](const Option& option) {
        return std::string_view(option.info.name) == text && ((option.info.type == kTypes) || ...);
      };
      if (std::ranges::none_of(kTable, matches)) throw "the table has no such option of this type";
    }

    const char* text;
  };

  explicit OptionReader(Host host) : host_(host) {}

  bool Bool(Name<QUERN_OPTION_BOOL> name) const { return host_.BoolOption(name.text); }
  int64_t Int(Name<QUERN_OPTION_INTEGER> name) const { return host_.IntOption(name.text); }
  void* Pointer(Name<kPointerOption> name) const { return host_.PointerOption(name.text); }
  std::string_view Text(
      Name<QUERN_OPTION_TEXT, QUERN_OPTION_PATH, QUERN_OPTION_CHOICE> name) const {
    return host_.Option(name.text);
  }

 private:
  Host host_;
};

}  // namespace quern

#endif  // QUERN_BASE_OPTION_H_
