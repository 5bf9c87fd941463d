// An OpenCL driver does not survive a fork. Merely listing its devices starts threads, and the
// child would wait for them for ever. The plugins share the ICD loader, and through it the drivers,
// so once any of them has been asked for devices, the process's descendants can use none of them.

#ifndef QUERN_RUNTIME_ENGINE_FORKED_DRIVER_H_
#define QUERN_RUNTIME_ENGINE_FORKED_DRIVER_H_

#include "base/error.h"
#include "runtime/engine/plugins.h"

namespace quern {

// To be called before a plugin lists its devices. Fails if an ancestor has started its drivers.
Status StartDrivers(const Plugin& plugin);

// Whether an ancestor has started OpenCL's drivers. Costs no system call.
bool HasInheritedDrivers();

// The table to use in such a process: nothing in it reaches a driver. What can fail says why, and
// nothing is released.
Plugin WithoutInheritedDrivers(Plugin plugin);

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_FORKED_DRIVER_H_
