#include "base/os/calling_convention.h"

namespace quern::os {

CallingConvention X86CallingConvention() { return CallingConvention::kSystemV; }

}  // namespace quern::os
