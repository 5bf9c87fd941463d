#include "base/os/calling_convention.h"

namespace quern::os {

CallingConvention X86CallingConvention() { return CallingConvention::kMicrosoft; }

}  // namespace quern::os
