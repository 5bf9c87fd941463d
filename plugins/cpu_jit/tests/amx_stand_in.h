// Lets AMX's kernels run, byte for byte as they are generated, on a processor without AMX.
//
// Each tile instruction is illegal there. A handler of that signal decodes it, has the thread's
// TileUnit carry it out, and resumes the kernel. It ends the process where AMX would fault. This
// shows that the kernels do what Intel's manual says, and nothing of their speed.

#ifndef QUERN_PLUGINS_CPU_JIT_TESTS_AMX_STAND_IN_H_
#define QUERN_PLUGINS_CPU_JIT_TESTS_AMX_STAND_IN_H_

#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/tests/tile_unit.h"

namespace quern::cpu_jit {

// Whether this processor has AMX, and the system grants it.
bool HasRealAmx();

// The machine with AMX too: the real one if there is one, and else the stand-in.
Machine WithAmx(Machine machine);

TileUnit& ThisThreadsTiles();

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_TESTS_AMX_STAND_IN_H_
