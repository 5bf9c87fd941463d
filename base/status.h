// Abseil's results, under short names. Unlike error.h, it can be included beside quern.hpp.

#ifndef QUERN_BASE_STATUS_H_
#define QUERN_BASE_STATUS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace quern {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;

}  // namespace quern

#endif  // QUERN_BASE_STATUS_H_
