// The register that holds the processor's floating-point mode, as an application may set it.

#ifndef QUERN_RUNTIME_TESTS_FLOAT_REGISTER_H_
#define QUERN_RUNTIME_TESTS_FLOAT_REGISTER_H_

#include <cstdint>

namespace quern::test {

uint64_t FloatRegister();
void SetFloatRegister(uint64_t bits);

// Rounds up, flushes denormals and, where the processor can, traps every exception.
uint64_t StrangeFloatMode();

}  // namespace quern::test

#endif  // QUERN_RUNTIME_TESTS_FLOAT_REGISTER_H_
