// Plugins that the runtime must skip. Each is built with one fault's name defined.

#include "quern/plugin.h"

#ifdef NO_ENTRY
#define QUERN_ENTRY quern_plugin_misspelt
QUERN_API
#else
#define QUERN_ENTRY quern_plugin_get
#endif
const quern_plugin* QUERN_ENTRY(uint32_t abi_major, uint32_t abi_minor) {
  static quern_plugin table = {.struct_size = sizeof table, .target = "faulty"};
  table.abi_major = abi_major;
  table.abi_minor = abi_minor;
#if defined(TOO_NEW)
  ++table.abi_major;
#elif defined(UNRESOLVED)
  extern void DriverFunction(void);
  DriverFunction();
#elif defined(NO_TABLE)
  return NULL;
#endif
  return &table;
}
