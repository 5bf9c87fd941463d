// For engines whose target is "opencl" or "clvk": sharing a context, queue and buffers with the
// application, a library of kernels, and custom operators written in OpenCL C.
//
//   const quern_opencl* cl;
//   quern_opencl_get(engine, &cl);
//
// Everything here is an inline call into the plugin, so it needs OpenCL's headers and no OpenCL
// library. The rules at the top of quern/quern.h hold.
//
// To run in the application's own objects, pass a cl_context, a cl_device_id and a
// cl_command_queue, or any of them, to quern_options_set_pointer as "opencl.context",
// "opencl.device" and "opencl.queue", and give its cl_mem to quern_buffer_wrap. The engine retains
// them.

#ifndef QUERN_OPENCL_H_
#define QUERN_OPENCL_H_

#include <CL/cl.h>

#include "quern/quern.h"

#ifdef __cplusplus
#include "quern/opencl_build_options.hpp"

extern "C" {
#endif

#define QUERN_OPENCL_EXTENSION "opencl"

typedef struct quern_opencl_functions quern_opencl_functions;

// An engine's OpenCL side. It lives as long as the engine, and may be shared between threads.
typedef struct quern_opencl {
  size_t struct_size;
  const quern_opencl_functions* functions;
  cl_context context;
  cl_device_id device;
  cl_command_queue queue;  // The caller's, or else one in order. Kernels are launched in it.
} quern_opencl;

// Says where a kernel comes from: `binary`, else `source`, else whichever .cl file defines `name`,
// in the kernel folder or among the embedded sources. The embedded kernels' names and arguments are
// free to change from one version of quern to the next.
typedef struct quern_opencl_kernel_args {
  size_t struct_size;
  const char* name;
  const char* options;  // For the compiler, before the engine's own. May be NULL.
  const char* source;   // Its includes are looked for in the kernel folder.
  const void* binary;   // As the same driver gave it out; drivers may crash on anything else.
  size_t binary_size;
} quern_opencl_kernel_args;

// Used by one thread at a time, since it holds its arguments.
typedef struct quern_opencl_kernel {
  size_t struct_size;
  const quern_opencl_functions* functions;
  cl_kernel native;            // Retain it to keep it.
  const char* source;          // Of its program, with includes resolved; empty for a binary.
  size_t max_work_group_size;  // For this kernel on this device.
} quern_opencl_kernel;

#define QUERN_OPENCL_MAX_SCALARS 32

typedef union quern_opencl_scalar {
  cl_int as_int;
  cl_float as_float;
} quern_opencl_scalar;

// How a custom operator's kernel runs for one node. At first the ranges are {1, 1, 1} and {0, 0,
// 0}.
typedef struct quern_opencl_launch {
  size_t struct_size;
  size_t global[3];  // If `local` is set, it is rounded up to whole work-groups.
  size_t local[3];   // Zeros leave the choice to quern.
  size_t scalar_count;
  quern_opencl_scalar scalars[QUERN_OPENCL_MAX_SCALARS];
} quern_opencl_launch;

// A custom operator. Its kernel's parameters are a global pointer for each of the node's inputs,
// one for each output, and then the scalars. Tensors are dense and in the model's own layout.
typedef struct quern_opencl_operator {
  size_t struct_size;

  // Its name, context and shape rule. Pass the same to quern_graph_load.
  const quern_operator* definition;
  const quern_opencl_kernel_args* kernel;  // Not from a binary.

  // Called when a node is compiled for some shapes.
  quern_error* (*launch)(void* context, const quern_node* node, const quern_tensor_type* inputs,
                         const quern_tensor_type* outputs, quern_opencl_launch* launch);
} quern_opencl_operator;

// The plugin's table. Call it through the functions below.
struct quern_opencl_functions {
  size_t struct_size;
  cl_command_queue (*stream_queue)(void* stream);
  quern_error* (*stream_after)(void* stream, size_t count, const cl_event* events);
  quern_error* (*stream_mark)(void* stream, cl_event* out_event);
  quern_error* (*set_kernel_folder)(const quern_opencl* cl, const char* folder);
  const char* (*embedded_source)(size_t index, const char** out_name);
  quern_error* (*create_kernel)(const quern_opencl* cl, const quern_opencl_kernel_args* args,
                                quern_opencl_kernel** out_kernel);
  void (*release_kernel)(quern_opencl_kernel* kernel);
  quern_error* (*set_argument)(quern_opencl_kernel* kernel, size_t index, size_t size,
                               const void* value);
  quern_error* (*default_local_range)(const quern_opencl_kernel* kernel, size_t rank,
                                      const size_t* global, size_t* out_local);
  quern_error* (*launch)(quern_opencl_kernel* kernel, size_t rank, const size_t* global,
                         const size_t* local, cl_event* out_event);
  quern_error* (*finish)(const quern_opencl* cl);
  quern_error* (*kernel_binary)(quern_opencl_kernel* kernel, const void** out_binary,
                                size_t* out_size);
  size_t (*program_count)(const quern_opencl* cl);
  void (*clear_programs)(const quern_opencl* cl);
  quern_error* (*save_binaries)(const quern_opencl* cl, const char* path);
  quern_error* (*load_binaries)(const quern_opencl* cl, const char* path, size_t* out_usable);
  quern_error* (*register_operator)(const quern_opencl* cl, const quern_opencl_operator* op);
};

// NOLINTBEGIN(modernize-use-nullptr): this is C.

// Fails with QUERN_UNSUPPORTED if the engine runs on something else.
static inline quern_error* quern_opencl_get(const quern_engine* engine,
                                            const quern_opencl** out_cl) {
  *out_cl = (const quern_opencl*)quern_engine_extension(engine, QUERN_OPENCL_EXTENSION);
  if (*out_cl != NULL) return NULL;
  return quern_error_create(QUERN_UNSUPPORTED, "the engine's target is neither opencl nor clvk");
}

// ---- Runs among the application's own commands. The instance must be of `cl`'s engine.

// The caller's queue if one was given; else each instance has its own.
static inline cl_command_queue quern_opencl_instance_queue(const quern_opencl* cl,
                                                           quern_instance* instance) {
  return cl->functions->stream_queue(quern_instance_stream(instance));
}

static inline cl_mem quern_opencl_memory(const quern_buffer* buffer) {
  return (cl_mem)quern_buffer_native(buffer);
}

// Enqueues a run behind the wait list, and does not wait for the device unless nodes fall back to
// the CPU or shapes depend on data. The event, which the caller releases, completes when outputs in
// buffers are ready; those on the host, and a failure in the run, take quern_instance_wait.
// `out_event` may be NULL.
static inline quern_error* quern_opencl_start(const quern_opencl* cl, quern_instance* instance,
                                              size_t wait_count, const cl_event* wait_list,
                                              cl_event* out_event) {
  void* stream = quern_instance_stream(instance);
  quern_error* error = cl->functions->stream_after(stream, wait_count, wait_list);
  if (error == NULL) error = quern_instance_start(instance);
  if (error == NULL && out_event != NULL) error = cl->functions->stream_mark(stream, out_event);
  return error;
}

// ---- Kernels

// Replaces the option "kernel_dir". NULL means no folder.
static inline quern_error* quern_opencl_set_kernel_folder(const quern_opencl* cl,
                                                          const char* folder) {
  return cl->functions->set_kernel_folder(cl, folder);
}

// The text and the name of an embedded file; NULL past the last. `out_name` may be NULL.
static inline const char* quern_opencl_embedded_source(const quern_opencl* cl, size_t index,
                                                       const char** out_name) {
  return cl->functions->embedded_source(index, out_name);
}

// Builds its program unless that is cached. If the build fails, the error holds the driver's log.
static inline quern_error* quern_opencl_kernel_create(const quern_opencl* cl,
                                                      const quern_opencl_kernel_args* args,
                                                      quern_opencl_kernel** out_kernel) {
  return cl->functions->create_kernel(cl, args, out_kernel);
}

static inline void quern_opencl_kernel_release(quern_opencl_kernel* kernel) {
  if (kernel != NULL) kernel->functions->release_kernel(kernel);
}

// As clSetKernelArg: a NULL value books local memory.
static inline quern_error* quern_opencl_kernel_set_argument(quern_opencl_kernel* kernel,
                                                            size_t index, size_t size,
                                                            const void* value) {
  return kernel->functions->set_argument(kernel, index, size, value);
}

// The buffer is borrowed until the kernel's last launch with it has been enqueued.
static inline quern_error* quern_opencl_kernel_set_buffer(quern_opencl_kernel* kernel, size_t index,
                                                          const quern_buffer* buffer) {
  cl_mem memory = quern_opencl_memory(buffer);
  return quern_opencl_kernel_set_argument(kernel, index, sizeof(cl_mem), &memory);
}

// A work-group that suits the device and divides `global`, which has one to three axes.
static inline quern_error* quern_opencl_kernel_default_local_range(
    const quern_opencl_kernel* kernel, size_t rank, const size_t* global, size_t* out_local) {
  return kernel->functions->default_local_range(kernel, rank, global, out_local);
}

// Enqueues the kernel in the engine's queue. A NULL `local` means the default range. The caller
// releases the event; `out_event` may be NULL.
static inline quern_error* quern_opencl_kernel_launch(quern_opencl_kernel* kernel, size_t rank,
                                                      const size_t* global, const size_t* local,
                                                      cl_event* out_event) {
  return kernel->functions->launch(kernel, rank, global, local, out_event);
}

// Waits for all that is in the engine's queue. Call it before reading what a kernel wrote.
static inline quern_error* quern_opencl_finish(const quern_opencl* cl) {
  return cl->functions->finish(cl);
}

// The driver's binary of the kernel's program. It lives as long as the kernel.
static inline quern_error* quern_opencl_kernel_binary(quern_opencl_kernel* kernel,
                                                      const void** out_binary, size_t* out_size) {
  return kernel->functions->kernel_binary(kernel, out_binary, out_size);
}

// ---- The engine's built programs: its models' and the application's

static inline size_t quern_opencl_program_count(const quern_opencl* cl) {
  return cl->functions->program_count(cl);
}

// Forgets them, and the loaded binaries. Live kernels and programs go on working.
static inline void quern_opencl_clear_programs(const quern_opencl* cl) {
  cl->functions->clear_programs(cl);
}

// Writes their binaries to one file, along with all that were loaded, for whatever device.
static inline quern_error* quern_opencl_save_binaries(const quern_opencl* cl, const char* path) {
  return cl->functions->save_binaries(cl, path);
}

// Has the engine take programs from such a file, and build only those that it lacks. `out_usable`,
// which may be NULL, gets the number of binaries that are for this device and driver.
static inline quern_error* quern_opencl_load_binaries(const quern_opencl* cl, const char* path,
                                                      size_t* out_usable) {
  return cl->functions->load_binaries(cl, path, out_usable);
}

// ---- Custom operators

// Programs that are compiled from now on run the operator's nodes with its kernel. An operator can
// be registered once.
static inline quern_error* quern_opencl_register_operator(const quern_opencl* cl,
                                                          const quern_opencl_operator* op) {
  return cl->functions->register_operator(cl, op);
}

// NOLINTEND(modernize-use-nullptr)

#ifdef __cplusplus
}
#endif

#endif  // QUERN_OPENCL_H_
