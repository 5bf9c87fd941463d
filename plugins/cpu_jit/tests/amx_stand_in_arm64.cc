// AMX's kernels are x86 code, so here the machine stays without it, and their tests are skipped.

#include "plugins/cpu_jit/tests/amx_stand_in.h"

namespace quern::cpu_jit {

bool HasRealAmx() { return false; }

Machine WithAmx(Machine machine) { return machine; }

TileUnit& ThisThreadsTiles() {
  thread_local TileUnit unit;
  return unit;
}

}  // namespace quern::cpu_jit
