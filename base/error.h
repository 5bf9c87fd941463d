// Errors are absl::Status inside a library, and quern_error between libraries.

#ifndef QUERN_BASE_ERROR_H_
#define QUERN_BASE_ERROR_H_

#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "quern/plugin.h"

// Returns from the calling function if `expression`, a Status, is an error.
#define QUERN_TRY(expression)                                                                 \
  do {                                                                                        \
    if (::quern::Status quern_status = (expression); !quern_status.ok()) return quern_status; \
  } while (false)

// The same for a StatusOr, whose value goes to `target`: QUERN_ASSIGN(int n, Count()).
#define QUERN_ASSIGN(target, ...) \
  QUERN_ASSIGN_THROUGH(QUERN_JOIN(quern_result, __LINE__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define QUERN_ASSIGN_THROUGH(result, target, ...)      \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define QUERN_JOIN(a, b) QUERN_JOIN_EXPANDED(a, b)
#define QUERN_JOIN_EXPANDED(a, b) a##b

namespace quern {

// An error whose message is the pieces, joined. quern's codes are numbered as Abseil's are.
template <typename... Pieces>
[[gnu::cold]] Status Error(quern_code code, const Pieces&... pieces) {
  return {static_cast<absl::StatusCode>(code), absl::StrCat(pieces...)};
}

// Puts "`context`: " before an error's message.
Status InContext(const Status& status, std::string_view context);

// Takes the error over, and releases it.
Status FromError(quern_error* error);

// Runs the body of a C entry point: no exception gets out.
quern_error* Guard(absl::FunctionRef<Status()> body) noexcept;

}  // namespace quern

#endif  // QUERN_BASE_ERROR_H_
