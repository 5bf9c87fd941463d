// What a backend implements. A plugin is a shared object that exports one function,
// quern_plugin_get, and needs nothing from libquern.so.
//
// The runtime opens one of the plugin's devices as a `backend`, asks which nodes it takes, and has
// it compile each partition of those into a `plan`. Graphs arrive in the operators of
// quern/ops.h and quern/composites.h, with static shapes unless the plugin takes extents. Each
// instance has a `stream`, in which its work is ordered, and an `execution` for each plan that it
// runs. Objects are released before those they were made from.
//
// Backends and plans are used from several threads at once; a stream and its executions from one
// at a time. The rules at the top of quern/quern.h hold here too.

#ifndef QUERN_PLUGIN_H_
#define QUERN_PLUGIN_H_

#include "quern/quern.h"

#ifdef __cplusplus
extern "C" {
#endif

// Open to plugins, so that whoever makes an error also frees it.
struct quern_error {
  int32_t code;
  const char* message;
  void (*release)(quern_error* error);  // NULL for an error in static storage.
};

// What the runtime does for a plugin. It outlives the backend.
typedef struct quern_host quern_host;
struct quern_host {
  size_t struct_size;
  size_t threads;  // How many of parallel_for's tasks can run at once.

  // An option's value or default. NULL if there is no such option.
  const char* (*option)(const quern_host* host, const char* name);
  void* (*pointer_option)(const quern_host* host, const char* name);

  // 64-byte aligned. NULL on failure.
  void* (*allocate)(const quern_host* host, size_t size);
  void (*deallocate)(const quern_host* host, void* memory, size_t size);

  // Tasks may run one after another, so none may wait for one that has not begun.
  void (*parallel_for)(const quern_host* host, size_t count,
                       void (*task)(void* argument, size_t index), void* argument);

  void (*log)(const quern_host* host, int32_t level, const char* message);

  // Returns nonzero if the work is to be given up, with QUERN_CANCELLED.
  int32_t (*progress)(const quern_host* host, const char* activity, size_t done, size_t total);
};

// A dense, row-major tensor.
typedef struct quern_plugin_value quern_plugin_value;
struct quern_plugin_value {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;

  // Nonzero for a constant. Equal ids mean equal bytes, in any graph, so packed weights can be
  // shared between plans.
  uint64_t constant_id;

  // Copies a constant's bytes. May be called from several threads at once.
  quern_error* (*read)(const quern_plugin_value* value, void* destination);
  const void* owner;  // The runtime's.
};

// The coefficient, times each of `degree` variables.
typedef struct quern_term {
  int64_t coefficient;
  size_t degree;
  const uint8_t* variables;
} quern_term;

// A number of a graph that differs from run to run, and is the sum of these terms. The graph has it
// as it is for the graph's own `variables`. An extent that varies is at least 2. Since version 1.1.
typedef struct quern_variation {
  size_t struct_size;
  int32_t owner;          // A value, or a node if there is an attribute.
  const char* attribute;  // NULL for the value's shape.
  size_t index;           // In that list; 0 for an attribute of one number.
  size_t term_count;
  const quern_term* terms;
} quern_variation;

// Borrowed for the call that it is passed to. Nodes are in an order in which they can run. Each
// output is listed once and is computed by a node.
typedef struct quern_plugin_graph {
  size_t struct_size;
  size_t value_count;
  const quern_plugin_value* const* values;
  size_t node_count;
  const quern_node* const* nodes;
  size_t input_count;
  const int32_t* inputs;
  size_t output_count;
  const int32_t* outputs;

  // Since version 1.1, and empty unless the plugin has QUERN_PLUGIN_TAKES_EXTENTS. The variables'
  // values are an example, of the size to expect. None is ever negative.
  size_t variable_count;
  const int64_t* variables;
  size_t variation_count;
  const quern_variation* const* variations;
} quern_plugin_graph;

typedef struct quern_plugin_step {
  size_t struct_size;
  const char* implementation;
  size_t node_count;
  const int32_t* nodes;  // Their places in the graph, the main one first.
} quern_plugin_step;

// A place in memory that `allocate` or `wrap` gave.
typedef struct quern_region {
  void* memory;
  size_t offset;  // In bytes; a multiple of the element's size, or of 64 in a scratchpad.
} quern_region;

enum quern_run_flag {
  // Stay on the calling thread, with no lock, allocation or system call.
  QUERN_RUN_INLINE = 1
};

// Outputs overlap nothing else, but as QUERN_OP_UPDATE_SLICE allows.
typedef struct quern_run_args {
  size_t struct_size;
  const quern_region* inputs;
  const quern_region* outputs;
  const quern_region* scratchpad;  // One for each block. It keeps nothing from run to run.
  uint32_t flags;
  const int32_t* cancelled;  // If not NULL, another thread may set it; load it atomically.
} quern_run_args;

enum quern_plugin_flag {
  // Memory handles are the host's pointers, and a run is over when `run` returns. The runtime then
  // passes the caller's memory as it is, and the memory and stream functions may be NULL.
  QUERN_PLUGIN_ON_HOST = 1,

  // Its graphs may have variations, so that one plan serves many shapes. It has `check_extents` and
  // `resize`. Since version 1.1.
  QUERN_PLUGIN_TAKES_EXTENTS = 2
};

typedef struct quern_plugin {
  size_t struct_size;
  uint32_t abi_major;  // QUERN_ABI_MAJOR.
  uint32_t abi_minor;
  const char* target;
  uint32_t flags;

  // The options that it honours, ending in NULL. Setting one that neither it nor the runtime
  // honours is an error.
  const char* const* options;

  // Calls `found` for each device, in an order that stays the same. With none, returns why.
  quern_error* (*list_devices)(const quern_host* host,
                               void (*found)(void* context, const quern_device_info* device),
                               void* context);
  quern_error* (*open)(const quern_host* host, size_t device, void** out_backend);
  void (*close)(void* backend);

  // Calls `decline` for each node that it does not take. A plugin declines all that it does not
  // know: operators, attributes and types.
  quern_error* (*review)(void* backend, const quern_plugin_graph* graph,
                         void (*decline)(void* context, size_t node, const char* reason),
                         void* context);

  quern_error* (*compile)(void* backend, const quern_plugin_graph* graph, void** out_plan);
  void (*release_plan)(void* plan);

  // The sizes of the blocks of working memory that a run needs, which the runtime provides.
  const size_t* (*scratchpad)(void* plan, size_t* out_count);

  // NULL past the last.
  const quern_plugin_step* (*step)(void* plan, size_t index);

  quern_error* (*create_execution)(void* plan, void* stream, void** out_execution);
  void (*release_execution)(void* execution);

  // Puts a run into the execution's stream.
  quern_error* (*run)(void* execution, const quern_run_args* args);

  // The rest may be NULL in a plugin on the host.

  // With the option "profile": when a step of the last run began, counted from the first step, and
  // how long it took. Asked for after `wait`.
  void (*step_time)(void* execution, size_t step, double* out_start_us, double* out_duration_us);

  const void* (*extension)(void* backend, const char* name);

  // A stream's copies and runs take effect in the order in which they were put into it.
  quern_error* (*create_stream)(void* backend, void** out_stream);
  void (*release_stream)(void* stream);

  // Returns when all that was put into the stream is done, with the first failure.
  quern_error* (*wait)(void* stream);

  // A handle is the device's native one, such as a cl_mem. No size is 0. Memory may be released
  // while a stream still has work on it, and must then last until that is done.
  quern_error* (*allocate)(void* backend, size_t size, void** out_memory);
  quern_error* (*wrap)(void* backend, void* native, size_t size, void** out_memory);
  void (*release_memory)(void* backend, void* memory);

  // Put a copy into the stream; the host's side is borrowed until `wait` returns.
  quern_error* (*write)(void* stream, quern_region destination, const void* source, size_t size);
  quern_error* (*read)(void* stream, quern_region source, void* destination, size_t size);

  // Since version 1.1, and called only for a graph that had variations.

  // NULL if the plan can run with these values of the graph's variables, as it must with the
  // example. Otherwise the name of a node that cannot, and the runtime compiles another plan.
  const char* (*check_extents)(void* plan, const int64_t* variables);

  // Sets the variables for the runs that follow, to values that have passed the check. Gives the
  // sizes of the scratchpad's blocks for those runs, in place of `scratchpad`; they last until the
  // next call. It is called before the first run, and while earlier ones may be in the stream.
  quern_error* (*resize)(void* plan, void* execution, const int64_t* variables,
                         const size_t** out_blocks, size_t* out_block_count);
} quern_plugin;

// Returns the plugin's table for a runtime of this version, or the nearest that it has. It loads no
// driver.
QUERN_API const quern_plugin* quern_plugin_get(uint32_t abi_major, uint32_t abi_minor);

#ifdef __cplusplus
}
#endif

#endif  // QUERN_PLUGIN_H_
