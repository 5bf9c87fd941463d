#ifndef QUERN_TESTING_FUZZ_MUTATE_H_
#define QUERN_TESTING_FUZZ_MUTATE_H_

#include <random>
#include <string>
#include <string_view>

namespace quern::fuzz {

// Changes, drops or repeats one field of a protobuf message, or takes one over from the same place
// in `donor`, and mends the lengths around it. Changing bytes would mostly break those.
std::string MutateMessage(std::string_view message, std::string_view donor, std::mt19937& random);

}  // namespace quern::fuzz

#endif  // QUERN_TESTING_FUZZ_MUTATE_H_
