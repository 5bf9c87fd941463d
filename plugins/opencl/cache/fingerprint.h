#ifndef QUERN_PLUGINS_OPENCL_CACHE_FINGERPRINT_H_
#define QUERN_PLUGINS_OPENCL_CACHE_FINGERPRINT_H_

#include <string>
#include <string_view>

namespace quern::opencl {

// A 128-bit hash as 32 hexadecimal digits. It guards against accidents, not against attackers.
std::string Fingerprint(std::string_view bytes);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_FINGERPRINT_H_
