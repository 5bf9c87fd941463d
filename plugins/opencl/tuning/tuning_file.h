// The tuner's winners, in a JSON file that any number of devices share:
//
//   {"version": 1, "devices": {"<identity>": {"<tuning key>": "<variant>", ...}, ...}}

#ifndef QUERN_PLUGINS_OPENCL_TUNING_TUNING_FILE_H_
#define QUERN_PLUGINS_OPENCL_TUNING_TUNING_FILE_H_

#include <map>
#include <string>

#include "base/error.h"

namespace quern::opencl {

using Winners = std::map<std::string, std::string>;  // Variants by tuning key.

// A missing or empty file has no winners. One that cannot be understood is an error.
StatusOr<Winners> ReadWinners(const std::string& path, const std::string& device);

// Merges `winners` into the file and keeps all else in it, also what another process is adding.
// A file that cannot be understood is an error, and is left as it is.
Status AddWinners(const std::string& path, const std::string& device, const Winners& winners);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_TUNING_TUNING_FILE_H_
