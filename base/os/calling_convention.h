// How this system's x86-64 functions take arguments and keep registers, for code that is generated.

#ifndef QUERN_BASE_OS_CALLING_CONVENTION_H_
#define QUERN_BASE_OS_CALLING_CONVENTION_H_

namespace quern::os {

enum class CallingConvention { kSystemV, kMicrosoft };

CallingConvention X86CallingConvention();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_CALLING_CONVENTION_H_
