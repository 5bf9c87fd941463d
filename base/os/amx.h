// The system's permission to use AMX's tile registers.

#ifndef QUERN_BASE_OS_AMX_H_
#define QUERN_BASE_OS_AMX_H_

namespace quern::os {

// Asks for the whole process, and for good; see docs/reliability.md. Without it, the first
// instruction that touches a tile is a fault.
bool RequestAmx();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_AMX_H_
