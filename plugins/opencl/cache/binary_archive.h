// The file format for program binaries. A disk cache entry holds one binary; the file that an
// application ships holds many, for any number of devices.
//
//   "quern-cl"  version:u32  fingerprint[32] of all that follows
//   for each binary:  key_size:u64  key  binary_size:u64  binary
//
// Numbers are little-endian. Drivers crash on damaged binaries, hence the fingerprint.

#ifndef QUERN_PLUGINS_OPENCL_CACHE_BINARY_ARCHIVE_H_
#define QUERN_PLUGINS_OPENCL_CACHE_BINARY_ARCHIVE_H_

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace quern::opencl {

using BinaryArchive = std::map<std::string, std::string>;  // Binaries by key.

std::string SerializeArchive(const BinaryArchive& archive);
StatusOr<BinaryArchive> ParseArchive(std::string_view bytes);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_BINARY_ARCHIVE_H_
