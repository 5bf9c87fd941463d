#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/amx.h"

namespace quern::os {

bool RequestAmx() {
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which headers before Linux 5.16 lack.
  constexpr long kRequestPermission = 0x1023, kTileData = 18;  // NOLINT(google-runtime-int)
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace quern::os
