#include <windows.h>

#include "base/os/amx.h"

namespace quern::os {

// Where Windows has turned tiles on, it gives a thread room for them when it first uses one.
bool RequestAmx() {
  constexpr DWORD64 kTileConfiguration = 1 << 17, kTileData = 1 << 18;
  return (~GetEnabledXStateFeatures() & (kTileConfiguration | kTileData)) == 0;
}

}  // namespace quern::os
