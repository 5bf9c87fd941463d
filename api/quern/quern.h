// quern runs neural networks inside an application. This is all that an embedder needs:
//
//   quern_engine_create(NULL, &engine);                  a device, with its threads and caches
//   quern_graph_load("model.onnx", NULL, &graph);        a model
//   quern_program_compile(engine, graph, NULL, &program);
//   quern_instance_create(program, &instance);           one for each thread that runs it
//   quern_instance_set_input(instance, "image", &image);
//   quern_instance_run(instance);
//   quern_instance_get_output(instance, "scores", &scores);
//
// Rules for every call:
// - A call that can fail returns NULL, or an error for quern_error_release.
// - Handles may be released in any order, and releasing NULL does nothing.
// - What a call is given is copied, unless it says that it borrows.
// - What a call returns by const pointer lives as long as the handle that it came from.
// - Text is UTF-8, and so are paths.
// - Set a struct's struct_size to its sizeof. Structs grow at the end; zero means the default.
// - Engines, graphs and programs may be shared between threads. Options and instances are used by
//   one thread at a time.

#ifndef QUERN_QUERN_H_
#define QUERN_QUERN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Whoever defines such a function exports it: the library its own, and a plugin its entry point.
#ifdef _WIN32
#define QUERN_API __declspec(dllexport)
#else
#define QUERN_API __attribute__((visibility("default")))
#endif

#define QUERN_VERSION "0.2.0"
#define QUERN_ABI_MAJOR 1
#define QUERN_ABI_MINOR 1

// The library's version, such as "0.2.0".
QUERN_API const char* quern_version(void);

// ---- Errors

typedef struct quern_error quern_error;

enum quern_code {
  QUERN_OK = 0,
  QUERN_CANCELLED = 1,
  QUERN_INVALID_ARGUMENT = 3,
  QUERN_NOT_FOUND = 5,
  QUERN_OUT_OF_MEMORY = 8,  // Or past a stated limit.
  QUERN_FAILED_PRECONDITION = 9,
  QUERN_DEVICE_LOST = 10,  // The engine is of no more use; create another.
  QUERN_OUT_OF_RANGE = 11,
  QUERN_UNSUPPORTED = 12,
  QUERN_INTERNAL = 13,
  QUERN_UNAVAILABLE = 14,  // No such driver or device here.
  QUERN_BAD_FILE = 15
};

QUERN_API int32_t quern_error_code(const quern_error* error);
QUERN_API const char* quern_error_message(const quern_error* error);
QUERN_API void quern_error_release(quern_error* error);

// For callbacks that report a failure.
QUERN_API quern_error* quern_error_create(int32_t code, const char* message);

// ---- Tensors

// Numbered as in ONNX.
enum quern_type {
  QUERN_TYPE_UNKNOWN = 0,
  QUERN_FLOAT32 = 1,
  QUERN_UINT8 = 2,
  QUERN_INT8 = 3,
  QUERN_UINT16 = 4,
  QUERN_INT16 = 5,
  QUERN_INT32 = 6,
  QUERN_INT64 = 7,
  QUERN_BOOL = 9,  // One byte, 0 or 1.
  QUERN_FLOAT16 = 10,
  QUERN_FLOAT64 = 11,
  QUERN_UINT32 = 12,
  QUERN_UINT64 = 13,
  QUERN_BFLOAT16 = 16,
  // 1 stands for +1 and 0 for -1. Packed along the last axis, lowest bit first; each row of that
  // axis is padded with zero bits to a whole byte. The shape counts bits.
  QUERN_BITS = 256
};

// "float32" and so on.
QUERN_API const char* quern_type_name(int32_t type);

typedef struct quern_buffer quern_buffer;

// Describes memory, and owns none. The elements lie at `data`, or else in `buffer`.
typedef struct quern_tensor {
  size_t struct_size;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  void* data;
  quern_buffer* buffer;
  size_t offset;           // In bytes, from `data` or the buffer's start to the first element.
  const int64_t* strides;  // In elements, for each axis. NULL means dense and row-major.
} quern_tensor;

// The size of a dense tensor of this type and shape.
QUERN_API size_t quern_tensor_bytes(const quern_tensor* tensor);

// ---- Options

typedef struct quern_options quern_options;

enum quern_option_type {
  QUERN_OPTION_BOOL = 1,  // "true" or "false".
  QUERN_OPTION_INTEGER = 2,
  QUERN_OPTION_TEXT = 3,
  QUERN_OPTION_PATH = 4,
  QUERN_OPTION_CHOICE = 5
};

typedef struct quern_option_info {
  size_t struct_size;
  const char* name;
  int32_t type;
  const char* default_value;
  const char* choices;  // Separated by '|'; empty unless the type is QUERN_OPTION_CHOICE.
  const char* help;
} quern_option_info;

// The engine's options, one by one; NULL past the last.
QUERN_API const quern_option_info* quern_option_at(size_t index);

QUERN_API quern_error* quern_options_create(quern_options** out_options);
QUERN_API void quern_options_release(quern_options* options);

// `name` is one of quern_option_at's, or "TARGET.NAME" for a plugin's own.
QUERN_API quern_error* quern_options_set(quern_options* options, const char* name,
                                         const char* value);

// Hands a plugin a native object, such as "opencl.context". Borrowed until the engine is created.
QUERN_API quern_error* quern_options_set_pointer(quern_options* options, const char* name,
                                                 void* value);

enum quern_log_level { QUERN_LOG_DEBUG = 0, QUERN_LOG_INFO = 1, QUERN_LOG_WARNING = 2 };

// What the application does on the engine's behalf. Any of them may be NULL, and any may be called
// from several threads at once, until the engine and all that was made from it are released.
typedef struct quern_callbacks {
  size_t struct_size;
  void* context;  // The first argument of each.

  void (*log)(void* context, int32_t level, const char* message);

  // Reports on a long compilation or tuning. Returning nonzero cancels it.
  int32_t (*progress)(void* context, const char* activity, size_t done, size_t total);

  // Host memory for weights, scratchpads and outputs. Give both or neither.
  void* (*allocate)(void* context, size_t size, size_t alignment);
  void (*deallocate)(void* context, void* memory, size_t size);

  // Calls task(argument, i) for each i below count, in any order and on any threads, and returns
  // when all have. It replaces the engine's threads; the option "threads" says how many it has.
  void (*parallel_for)(void* context, size_t count, void (*task)(void* argument, size_t index),
                       void* argument);
} quern_callbacks;

QUERN_API quern_error* quern_options_set_callbacks(quern_options* options,
                                                   const quern_callbacks* callbacks);

// ---- Devices and engines

enum quern_device_kind {
  QUERN_DEVICE_CPU = 1,  // Also a driver that emulates a GPU on the CPU.
  QUERN_DEVICE_GPU = 2,
  QUERN_DEVICE_ACCELERATOR = 3
};

typedef struct quern_device_info {
  size_t struct_size;
  const char* target;  // The value of the option "target" that reaches it.
  const char* name;
  const char* platform;
  const char* driver;
  int32_t kind;
  int32_t translated;     // Nonzero if the driver is a layer over another API, as CLVK is.
  uint64_t memory_bytes;  // 0 if unknown.
} quern_device_info;

typedef struct quern_devices quern_devices;

// Finds the usable devices of every target, which loads their drivers. `options` may be NULL.
QUERN_API quern_error* quern_devices_list(const quern_options* options,
                                          quern_devices** out_devices);
QUERN_API void quern_devices_release(quern_devices* devices);

// NULL past the last.
QUERN_API const quern_device_info* quern_devices_at(const quern_devices* devices, size_t index);

// Why a plugin was skipped, one message for each; NULL past the last.
QUERN_API const char* quern_devices_skipped(const quern_devices* devices, size_t index);

typedef struct quern_engine quern_engine;

// `options` may be NULL, which gives the CPU.
QUERN_API quern_error* quern_engine_create(const quern_options* options, quern_engine** out_engine);
QUERN_API void quern_engine_release(quern_engine* engine);

// The device that was chosen.
QUERN_API const quern_device_info* quern_engine_device(const quern_engine* engine);

// One of the plugin's named tables of further abilities, or NULL. See quern/opencl.h.
QUERN_API const void* quern_engine_extension(const quern_engine* engine, const char* name);

// ---- Buffers: memory on the engine's device. The caller orders access to it.

QUERN_API quern_error* quern_buffer_create(quern_engine* engine, size_t size,
                                           quern_buffer** out_buffer);

// Uses the caller's memory without a copy: a pointer on the CPU, borrowed until the buffer and its
// bindings are gone; a cl_mem on OpenCL, which is retained.
QUERN_API quern_error* quern_buffer_wrap(quern_engine* engine, void* native, size_t size,
                                         quern_buffer** out_buffer);
QUERN_API void quern_buffer_release(quern_buffer* buffer);

// The pointer or cl_mem behind a buffer.
QUERN_API void* quern_buffer_native(const quern_buffer* buffer);

// Both return when the copy is done.
QUERN_API quern_error* quern_buffer_write(quern_buffer* buffer, size_t offset, const void* source,
                                          size_t size);
QUERN_API quern_error* quern_buffer_read(const quern_buffer* buffer, size_t offset,
                                         void* destination, size_t size);

// ---- Graphs

enum quern_attribute_kind {
  QUERN_ATTRIBUTE_FLOAT = 1,
  QUERN_ATTRIBUTE_INT = 2,
  QUERN_ATTRIBUTE_TEXT = 3,
  QUERN_ATTRIBUTE_FLOATS = 6,
  QUERN_ATTRIBUTE_INTS = 7
};

typedef struct quern_attribute {
  size_t struct_size;
  const char* name;
  int32_t kind;
  size_t count;        // Of numbers, or of the text's bytes.
  const void* values;  // float, int64_t or char.
} quern_attribute;

// Values are named by their numbers in a graph.
#define QUERN_NO_VALUE (-1)  // An optional input or output that is left out.

typedef struct quern_node {
  size_t struct_size;
  const char* op;    // "Conv", or "DOMAIN::NAME" for a custom operator.
  const char* name;  // The model's own name for the node that this one is, or comes from.
  size_t input_count;
  const int32_t* inputs;
  size_t output_count;
  const int32_t* outputs;
  size_t attribute_count;
  const quern_attribute* const* attributes;
} quern_node;

#define QUERN_MAX_RANK 16

typedef struct quern_tensor_type {
  int32_t type;
  int32_t rank;
  int64_t shape[QUERN_MAX_RANK];
} quern_tensor_type;

// An operator of the application's own. `context` is borrowed while any graph or program uses it.
typedef struct quern_operator {
  size_t struct_size;
  const char* op;  // "DOMAIN::NAME".
  void* context;

  // Gives the type of each of the node's outputs.
  quern_error* (*infer)(void* context, const quern_node* node, const quern_tensor_type* inputs,
                        quern_tensor_type* outputs);

  // Computes them in dense host memory. NULL if only a plugin runs the operator.
  quern_error* (*evaluate)(void* context, const quern_node* node, const quern_tensor* const* inputs,
                           const quern_tensor* const* outputs);
} quern_operator;

typedef struct quern_load_args {
  size_t struct_size;
  size_t operator_count;
  const quern_operator* const* operators;

  // For a model in memory:
  const char* folder;  // Where its external weights lie. NULL forbids them.
  int32_t borrow;      // Nonzero: `data` is not copied, and outlives the graph and its programs.

  // Values for the model's initializers of these names, in place of what it stores or points to.
  // Each is dense and on the host, with the initializer's type and shape. Its elements are
  // borrowed, and outlive the graph and its programs. Since 1.1.
  size_t initializer_count;
  const char* const* initializer_names;
  const quern_tensor* const* initializer_values;
} quern_load_args;

typedef struct quern_graph quern_graph;

// Reads an ONNX model. `args` may be NULL. Weights are read from the file when a program needs
// them. It may be touched, renamed or deleted meanwhile; once it is rewritten in place, whatever
// needs weights that have changed fails.
QUERN_API quern_error* quern_graph_load(const char* path, const quern_load_args* args,
                                        quern_graph** out_graph);
QUERN_API quern_error* quern_graph_load_memory(const void* data, size_t size,
                                               const quern_load_args* args,
                                               quern_graph** out_graph);
QUERN_API void quern_graph_release(quern_graph* graph);

// An input or output as the model declares it.
typedef struct quern_port {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;                  // -1 if unknown.
  const int64_t* shape;          // -1 for an extent that may vary.
  const char* const* dim_names;  // Such as "batch"; empty for an axis without a name.
} quern_port;

QUERN_API size_t quern_graph_input_count(const quern_graph* graph);
QUERN_API size_t quern_graph_output_count(const quern_graph* graph);

// Each gives NULL past the last.
QUERN_API const quern_port* quern_graph_input(const quern_graph* graph, size_t index);
QUERN_API const quern_port* quern_graph_output(const quern_graph* graph, size_t index);
QUERN_API const quern_node* quern_graph_node(const quern_graph* graph, size_t index);
QUERN_API const char* quern_graph_value_name(const quern_graph* graph, int32_t value);
QUERN_API const char* quern_graph_metadata_key(const quern_graph* graph, size_t index);

// The inputs that have a default, which quern_graph_input leaves out; NULL past the last.
// Since 1.1.
QUERN_API const quern_port* quern_graph_optional_input(const quern_graph* graph, size_t index);

// The model's own properties, and "onnx.producer_name", "onnx.graph_name", "onnx.domain",
// "onnx.doc_string", "onnx.model_version" and "onnx.opset". NULL if there is no such key.
QUERN_API const char* quern_graph_metadata(const quern_graph* graph, const char* key);

// ---- Building graphs, of one primitive or of many. A convolution with its post-operation:
//
//   quern_builder_create(NULL, &b);
//   int32_t in[] = {quern_builder_input(b, "x", QUERN_FLOAT32, 4, shape),
//                   quern_builder_constant(b, &weights)};
//   int32_t y = quern_builder_op(b, "Conv", 2, in, "pads=[1,1,1,1] layout=nhwc");
//   quern_builder_output(b, "y", quern_builder_op(b, "Relu", 1, &y, NULL));
//   quern_primitive_create(engine, b, &instance);
//
// The calls that add to a builder return a value's number. After a failure they do nothing and
// return QUERN_NO_VALUE, and finishing reports it. A builder is used by one thread at a time.

typedef struct quern_builder quern_builder;

// `args` may be NULL; only its operators count.
QUERN_API quern_error* quern_builder_create(const quern_load_args* args,
                                            quern_builder** out_builder);
QUERN_API void quern_builder_release(quern_builder* builder);

// An extent of -1 may vary from run to run.
QUERN_API int32_t quern_builder_input(quern_builder* builder, const char* name, int32_t type,
                                      int32_t rank, const int64_t* shape);

// Constants: any tensor in host memory, a float32 scalar, and a list of int64.
QUERN_API int32_t quern_builder_constant(quern_builder* builder, const quern_tensor* tensor);
QUERN_API int32_t quern_builder_scalar(quern_builder* builder, float value);
QUERN_API int32_t quern_builder_ints(quern_builder* builder, size_t count, const int64_t* values);

// Adds a node with one output. `op` is an operator of the newest ONNX or of quern/ops.h, a custom
// one, or a reorder: "ToChannelsFirst" or "ToChannelsLast".
//
// `attributes` may be NULL, and reads "group=2 alpha=0.5 mode=linear strides=[2,2]". Two more apply
// to any operator: name=TEXT names the node, and layout=nhwc or layout=nchw says how the images
// that enter and leave it are laid out. Constants, weights and axes stay as the operator has them.
QUERN_API int32_t quern_builder_op(quern_builder* builder, const char* op, size_t input_count,
                                   const int32_t* inputs, const char* attributes);

// The same for any node. Its `outputs` are ignored, and their numbers go to `out_values`.
QUERN_API void quern_builder_node(quern_builder* builder, const quern_node* node,
                                  int32_t* out_values);

// Adds a whole graph, whose weights are shared. `inputs` has a value for each of its inputs, and
// `out_values` gets one for each of its outputs. An input given as QUERN_NO_VALUE stays an input,
// as all do if `inputs` is NULL; and all outputs stay outputs if `out_values` is NULL.
QUERN_API void quern_builder_import(quern_builder* builder, const quern_graph* graph,
                                    const int32_t* inputs, int32_t* out_values);

// The value that was last given this name, also inside an imported graph.
QUERN_API int32_t quern_builder_find(quern_builder* builder, const char* name);

QUERN_API void quern_builder_output(quern_builder* builder, const char* name, int32_t value);

// Makes a graph of what has been added so far. Shapes are checked when it is compiled.
QUERN_API quern_error* quern_builder_finish(const quern_builder* builder, quern_graph** out_graph);

// ---- Programs

typedef struct quern_compile_args {
  size_t struct_size;

  // The values to compute, which may be any in the graph. None means the graph's outputs.
  size_t output_count;
  const char* const* output_names;

  // Inputs that are fixed to constants.
  size_t fixed_count;
  const char* const* fixed_names;
  const quern_tensor* const* fixed_values;

  // Optional inputs that are bound like any other, in place of their defaults. Since 1.1.
  size_t overridden_count;
  const char* const* overridden_names;
} quern_compile_args;

typedef struct quern_program quern_program;

// `args` may be NULL. If the inputs' shapes may vary, the work is done as shapes become known.
QUERN_API quern_error* quern_program_compile(quern_engine* engine, const quern_graph* graph,
                                             const quern_compile_args* args,
                                             quern_program** out_program);
QUERN_API void quern_program_release(quern_program* program);

// The engine's device, unless the target is "auto" and that device failed to build the program.
QUERN_API const quern_device_info* quern_program_device(const quern_program* program);

// ---- Instances

typedef struct quern_instance quern_instance;

QUERN_API quern_error* quern_instance_create(quern_program* program, quern_instance** out_instance);

// Finishes the builder, compiles the graph and creates an instance of it.
QUERN_API quern_error* quern_primitive_create(quern_engine* engine, const quern_builder* builder,
                                              quern_instance** out_instance);

// Cancels a run that is under way, and waits for its end.
QUERN_API void quern_instance_release(quern_instance* instance);

// Binds an input until it is bound again. The elements are borrowed, and read by each run; the rest
// of the tensor is copied. A NULL name means the only input.
QUERN_API quern_error* quern_instance_set_input(quern_instance* instance, const char* name,
                                                const quern_tensor* tensor);

// Has runs write an output into the caller's memory, which is borrowed and must have the output's
// type and shape. With a NULL tensor, as at first, the instance provides the memory.
QUERN_API quern_error* quern_instance_set_output(quern_instance* instance, const char* name,
                                                 const quern_tensor* tensor);

// Compiles and allocates for the bound inputs' shapes, so that a run with them does neither. The
// inputs need no elements yet, and no binding if the graph gives their whole shape; but where
// shapes depend on elements that are missing, it goes only so far. If they are there, it computes
// as much as decides the shapes. It writes to no bound output. Other instances run on meanwhile.
QUERN_API quern_error* quern_instance_prepare(quern_instance* instance);

// Goes as far as quern_instance_prepare, so that quern_instance_get_output gives the outputs'
// shapes, but with the plan that a run would take. That plan may serve many shapes, and a new one
// then costs next to nothing; a prepared plan is for its shapes alone. Since version 1.1.
QUERN_API quern_error* quern_instance_infer_shapes(quern_instance* instance);

// Starts a run, and waits for it.
QUERN_API quern_error* quern_instance_run(quern_instance* instance);

// The two halves of a run. On a device with a queue, starting does not wait for the device.
QUERN_API quern_error* quern_instance_start(quern_instance* instance);
QUERN_API quern_error* quern_instance_wait(quern_instance* instance);

// Runs on a thread of the instance's own, which then calls `done` with the run's error or NULL. The
// error lives for that call, in which the instance may be read, run again or released. Until then,
// it may only be cancelled, waited for or released.
QUERN_API quern_error* quern_instance_run_async(
    quern_instance* instance, void (*done)(void* context, const quern_error* error), void* context);

// Runs on the calling thread alone, with no lock, allocation or system call, as an audio callback
// needs. It fails rather than compile or allocate, so prepare first. For engines on the CPU.
QUERN_API quern_error* quern_instance_run_realtime(quern_instance* instance);

// Has the run that is under way, if any, end soon with QUERN_CANCELLED. Safe from any thread.
QUERN_API void quern_instance_cancel(quern_instance* instance);

// Describes an output of the last run; after quern_instance_prepare, its type and shape. Memory
// that the instance provides is dense, on the host, and valid until the next run or preparation. A
// NULL name means the only output.
QUERN_API quern_error* quern_instance_get_output(quern_instance* instance, const char* name,
                                                 const quern_tensor** out_tensor);

// The plugin's stream that the instance runs in, for its extensions.
QUERN_API void* quern_instance_stream(quern_instance* instance);

// One unit of work: a layer, with all that was fused into it.
typedef struct quern_step {
  size_t struct_size;
  const char* name;            // Of its main node.
  const char* ops;             // Such as "Conv+Add+Relu".
  const char* target;          // Where it runs.
  const char* implementation;  // Such as "jit:avx2:winograd4".
  const char* fallback;        // Why the engine's own target declined it; empty if it did not.
  size_t node_count;
  const char* const* node_names;
  double operations;   // Arithmetic that the plain algorithm would do, two to a multiply-add.
  double bytes;        // Of inputs, weights and outputs.
  double start_us;     // From the start of the last run, with the option "profile".
  double duration_us;  // Likewise.
} quern_step;

// The steps of the last run or preparation; NULL past the last. Valid until the next.
QUERN_API const quern_step* quern_instance_step(quern_instance* instance, size_t index);

// An axis of an input whose extent the model leaves open.
typedef struct quern_axis {
  size_t struct_size;
  const char* input;
  int32_t axis;
  int64_t extent;  // As it is bound.

  // NULL if one plan serves many extents. Otherwise each has its own plan, and this names the node
  // that needs it so; it is empty where the cause is the target, or an extent below 2.
  const char* fixed_by;
} quern_axis;

// Finds out, by compiling for the bound inputs, which of their axes stay free. The list is valid
// until the next call. Since version 1.1.
QUERN_API quern_error* quern_instance_axes(quern_instance* instance,
                                           const quern_axis* const** out_axes, size_t* out_count);

// ---- State, for streaming

// Has each run's `output` become the next run's `input`, on the device and without a copy. The
// state starts as `initial`, in host memory; as zeros if that has no elements. A NULL `initial`
// means zeros in the input's declared shape, with 1 for extents that may vary.
QUERN_API quern_error* quern_instance_tie(quern_instance* instance, const char* output,
                                          const char* input, const quern_tensor* initial);

// Sets the state of a tied input from host memory. A NULL tensor resets it to its initial value.
QUERN_API quern_error* quern_instance_set_state(quern_instance* instance, const char* input,
                                                const quern_tensor* tensor);

// Describes a state, dense and on the host. Valid until the next run.
QUERN_API quern_error* quern_instance_get_state(quern_instance* instance, const char* input,
                                                const quern_tensor** out_tensor);

// ---- Scratchpads: the working memory of a run. An instance starts with a private one.

#define QUERN_SCRATCHPAD_ALIGNMENT 64

// What the bound inputs' shapes need on the engine's device. Compiles, but allocates no scratchpad.
// An error if shapes depend on data.
QUERN_API quern_error* quern_instance_scratchpad_size(quern_instance* instance, size_t* out_size);

// Has runs work in the caller's memory, which is borrowed: the bytes of a dense tensor on the
// engine's device. It may differ at each run. A NULL tensor brings the private scratchpad back.
QUERN_API quern_error* quern_instance_set_scratchpad(quern_instance* instance,
                                                     const quern_tensor* tensor);

// Memory that instances take turns with. It is as large as the largest needs, and is freed when the
// last of them leaves.
typedef struct quern_scratchpad quern_scratchpad;

QUERN_API quern_error* quern_scratchpad_create(quern_engine* engine,
                                               quern_scratchpad** out_scratchpad);
QUERN_API void quern_scratchpad_release(quern_scratchpad* scratchpad);

// The bytes that it holds now.
QUERN_API size_t quern_scratchpad_size(const quern_scratchpad* scratchpad);

// A NULL scratchpad means the engine's default one. A turn lasts a whole run, so starting waits.
QUERN_API quern_error* quern_instance_share_scratchpad(quern_instance* instance,
                                                       quern_scratchpad* scratchpad);

#ifdef __cplusplus
}
#endif

#endif  // QUERN_QUERN_H_
