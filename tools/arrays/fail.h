// The tools report failures as quern.hpp does, by throwing its Error.

#ifndef QUERN_TOOLS_ARRAYS_FAIL_H_
#define QUERN_TOOLS_ARRAYS_FAIL_H_

#include <string_view>

#include "absl/strings/str_cat.h"
#include "quern/quern.hpp"

namespace quern::tools {

// Throws an error whose message is the pieces, joined.
template <typename... Pieces>
[[noreturn, gnu::cold]] void Fail(const Pieces&... pieces) {
  throw Error(QUERN_INVALID_ARGUMENT, absl::StrCat(pieces...));
}

// Calls `body`, and puts "`context`: " before the message of an error that it throws.
template <typename Body>
auto InContext(std::string_view context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), absl::StrCat(context, ": ", error.what()));
  }
}

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_FAIL_H_
