#include "plugins/opencl/cache/retarget.h"

#include "absl/strings/str_replace.h"

namespace quern::opencl {

StatusOr<std::string> RetargetToSm90a(std::string_view binary) {
  std::string text(binary);
  const int targets = absl::StrReplaceAll(
      {{"\n.target sm_90,", "\n.target sm_90a,"}, {"\n.target sm_90\n", "\n.target sm_90a\n"}},
      &text);
  if (targets != 1) return Error(QUERN_UNSUPPORTED, "the driver's binary is not PTX for sm_90");
  if (absl::StrReplaceAll({{"// sm_90a: ", ""}, {"exit; // unless sm_90a", ""}}, &text) == 0) {
    return Error(QUERN_UNSUPPORTED, "the driver's binary has lost the comments of inline assembly");
  }
  return text;
}

}  // namespace quern::opencl
