#ifndef QUERN_RUNTIME_COMPILER_LOWER_LISTING_H_
#define QUERN_RUNTIME_COMPILER_LOWER_LISTING_H_

#include <string_view>
#include <vector>

namespace quern {

// Every operator that a Builder takes, in no order. Some come twice.
std::vector<std::string_view> ListOperators();

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LOWER_LISTING_H_
