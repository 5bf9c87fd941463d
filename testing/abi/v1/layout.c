// The offset and size of each field in version 1. It compiles only while they hold.

#include <quern/opencl.h>
#include <quern/plugin.h>

// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-macro-parentheses)
#define FIELD(type, field, offset, size) \
  _Static_assert(offsetof(type, field) == (offset) && sizeof((type*)0)->field == (size), #field)

// It has no struct_size, and so can never grow.
#define FIXED(type, size) _Static_assert(sizeof(type) == (size), #type)

FIELD(quern_attribute, struct_size, 0, 8);
FIELD(quern_attribute, name, 8, 8);
FIELD(quern_attribute, kind, 16, 4);
FIELD(quern_attribute, count, 24, 8);
FIELD(quern_attribute, values, 32, 8);

FIELD(quern_callbacks, struct_size, 0, 8);
FIELD(quern_callbacks, context, 8, 8);
FIELD(quern_callbacks, log, 16, 8);
FIELD(quern_callbacks, progress, 24, 8);
FIELD(quern_callbacks, allocate, 32, 8);
FIELD(quern_callbacks, deallocate, 40, 8);
FIELD(quern_callbacks, parallel_for, 48, 8);

FIELD(quern_compile_args, struct_size, 0, 8);
FIELD(quern_compile_args, output_count, 8, 8);
FIELD(quern_compile_args, output_names, 16, 8);
FIELD(quern_compile_args, fixed_count, 24, 8);
FIELD(quern_compile_args, fixed_names, 32, 8);
FIELD(quern_compile_args, fixed_values, 40, 8);

FIELD(quern_device_info, struct_size, 0, 8);
FIELD(quern_device_info, target, 8, 8);
FIELD(quern_device_info, name, 16, 8);
FIELD(quern_device_info, platform, 24, 8);
FIELD(quern_device_info, driver, 32, 8);
FIELD(quern_device_info, kind, 40, 4);
FIELD(quern_device_info, translated, 44, 4);
FIELD(quern_device_info, memory_bytes, 48, 8);

FIXED(quern_error, 24);
FIELD(quern_error, code, 0, 4);
FIELD(quern_error, message, 8, 8);
FIELD(quern_error, release, 16, 8);

FIELD(quern_host, struct_size, 0, 8);
FIELD(quern_host, threads, 8, 8);
FIELD(quern_host, option, 16, 8);
FIELD(quern_host, pointer_option, 24, 8);
FIELD(quern_host, allocate, 32, 8);
FIELD(quern_host, deallocate, 40, 8);
FIELD(quern_host, parallel_for, 48, 8);
FIELD(quern_host, log, 56, 8);
FIELD(quern_host, progress, 64, 8);

FIELD(quern_load_args, struct_size, 0, 8);
FIELD(quern_load_args, operator_count, 8, 8);
FIELD(quern_load_args, operators, 16, 8);
FIELD(quern_load_args, folder, 24, 8);
FIELD(quern_load_args, borrow, 32, 4);

FIELD(quern_node, struct_size, 0, 8);
FIELD(quern_node, op, 8, 8);
FIELD(quern_node, name, 16, 8);
FIELD(quern_node, input_count, 24, 8);
FIELD(quern_node, inputs, 32, 8);
FIELD(quern_node, output_count, 40, 8);
FIELD(quern_node, outputs, 48, 8);
FIELD(quern_node, attribute_count, 56, 8);
FIELD(quern_node, attributes, 64, 8);

FIELD(quern_opencl, struct_size, 0, 8);
FIELD(quern_opencl, functions, 8, 8);
FIELD(quern_opencl, context, 16, 8);
FIELD(quern_opencl, device, 24, 8);
FIELD(quern_opencl, queue, 32, 8);

FIELD(quern_opencl_functions, struct_size, 0, 8);
FIELD(quern_opencl_functions, stream_queue, 8, 8);
FIELD(quern_opencl_functions, stream_after, 16, 8);
FIELD(quern_opencl_functions, stream_mark, 24, 8);
FIELD(quern_opencl_functions, set_kernel_folder, 32, 8);
FIELD(quern_opencl_functions, embedded_source, 40, 8);
FIELD(quern_opencl_functions, create_kernel, 48, 8);
FIELD(quern_opencl_functions, release_kernel, 56, 8);
FIELD(quern_opencl_functions, set_argument, 64, 8);
FIELD(quern_opencl_functions, default_local_range, 72, 8);
FIELD(quern_opencl_functions, launch, 80, 8);
FIELD(quern_opencl_functions, finish, 88, 8);
FIELD(quern_opencl_functions, kernel_binary, 96, 8);
FIELD(quern_opencl_functions, program_count, 104, 8);
FIELD(quern_opencl_functions, clear_programs, 112, 8);
FIELD(quern_opencl_functions, save_binaries, 120, 8);
FIELD(quern_opencl_functions, load_binaries, 128, 8);
FIELD(quern_opencl_functions, register_operator, 136, 8);

FIELD(quern_opencl_kernel, struct_size, 0, 8);
FIELD(quern_opencl_kernel, functions, 8, 8);
FIELD(quern_opencl_kernel, native, 16, 8);
FIELD(quern_opencl_kernel, source, 24, 8);
FIELD(quern_opencl_kernel, max_work_group_size, 32, 8);

FIELD(quern_opencl_kernel_args, struct_size, 0, 8);
FIELD(quern_opencl_kernel_args, name, 8, 8);
FIELD(quern_opencl_kernel_args, options, 16, 8);
FIELD(quern_opencl_kernel_args, source, 24, 8);
FIELD(quern_opencl_kernel_args, binary, 32, 8);
FIELD(quern_opencl_kernel_args, binary_size, 40, 8);

FIELD(quern_opencl_launch, struct_size, 0, 8);
FIELD(quern_opencl_launch, global, 8, 24);
FIELD(quern_opencl_launch, local, 32, 24);
FIELD(quern_opencl_launch, scalar_count, 56, 8);
FIELD(quern_opencl_launch, scalars, 64, 128);

FIELD(quern_opencl_operator, struct_size, 0, 8);
FIELD(quern_opencl_operator, definition, 8, 8);
FIELD(quern_opencl_operator, kernel, 16, 8);
FIELD(quern_opencl_operator, launch, 24, 8);

FIXED(quern_opencl_scalar, 4);
FIELD(quern_opencl_scalar, as_int, 0, 4);
FIELD(quern_opencl_scalar, as_float, 0, 4);

FIELD(quern_operator, struct_size, 0, 8);
FIELD(quern_operator, op, 8, 8);
FIELD(quern_operator, context, 16, 8);
FIELD(quern_operator, infer, 24, 8);
FIELD(quern_operator, evaluate, 32, 8);

FIELD(quern_option_info, struct_size, 0, 8);
FIELD(quern_option_info, name, 8, 8);
FIELD(quern_option_info, type, 16, 4);
FIELD(quern_option_info, default_value, 24, 8);
FIELD(quern_option_info, choices, 32, 8);
FIELD(quern_option_info, help, 40, 8);

FIELD(quern_plugin, struct_size, 0, 8);
FIELD(quern_plugin, abi_major, 8, 4);
FIELD(quern_plugin, abi_minor, 12, 4);
FIELD(quern_plugin, target, 16, 8);
FIELD(quern_plugin, flags, 24, 4);
FIELD(quern_plugin, options, 32, 8);
FIELD(quern_plugin, list_devices, 40, 8);
FIELD(quern_plugin, open, 48, 8);
FIELD(quern_plugin, close, 56, 8);
FIELD(quern_plugin, review, 64, 8);
FIELD(quern_plugin, compile, 72, 8);
FIELD(quern_plugin, release_plan, 80, 8);
FIELD(quern_plugin, scratchpad, 88, 8);
FIELD(quern_plugin, step, 96, 8);
FIELD(quern_plugin, create_execution, 104, 8);
FIELD(quern_plugin, release_execution, 112, 8);
FIELD(quern_plugin, run, 120, 8);
FIELD(quern_plugin, step_time, 128, 8);
FIELD(quern_plugin, extension, 136, 8);
FIELD(quern_plugin, create_stream, 144, 8);
FIELD(quern_plugin, release_stream, 152, 8);
FIELD(quern_plugin, wait, 160, 8);
FIELD(quern_plugin, allocate, 168, 8);
FIELD(quern_plugin, wrap, 176, 8);
FIELD(quern_plugin, release_memory, 184, 8);
FIELD(quern_plugin, write, 192, 8);
FIELD(quern_plugin, read, 200, 8);

FIELD(quern_plugin_graph, struct_size, 0, 8);
FIELD(quern_plugin_graph, value_count, 8, 8);
FIELD(quern_plugin_graph, values, 16, 8);
FIELD(quern_plugin_graph, node_count, 24, 8);
FIELD(quern_plugin_graph, nodes, 32, 8);
FIELD(quern_plugin_graph, input_count, 40, 8);
FIELD(quern_plugin_graph, inputs, 48, 8);
FIELD(quern_plugin_graph, output_count, 56, 8);
FIELD(quern_plugin_graph, outputs, 64, 8);

FIELD(quern_plugin_step, struct_size, 0, 8);
FIELD(quern_plugin_step, implementation, 8, 8);
FIELD(quern_plugin_step, node_count, 16, 8);
FIELD(quern_plugin_step, nodes, 24, 8);

FIELD(quern_plugin_value, struct_size, 0, 8);
FIELD(quern_plugin_value, name, 8, 8);
FIELD(quern_plugin_value, type, 16, 4);
FIELD(quern_plugin_value, rank, 20, 4);
FIELD(quern_plugin_value, shape, 24, 8);
FIELD(quern_plugin_value, constant_id, 32, 8);
FIELD(quern_plugin_value, read, 40, 8);
FIELD(quern_plugin_value, owner, 48, 8);

FIELD(quern_port, struct_size, 0, 8);
FIELD(quern_port, name, 8, 8);
FIELD(quern_port, type, 16, 4);
FIELD(quern_port, rank, 20, 4);
FIELD(quern_port, shape, 24, 8);
FIELD(quern_port, dim_names, 32, 8);

FIXED(quern_region, 16);
FIELD(quern_region, memory, 0, 8);
FIELD(quern_region, offset, 8, 8);

FIELD(quern_run_args, struct_size, 0, 8);
FIELD(quern_run_args, inputs, 8, 8);
FIELD(quern_run_args, outputs, 16, 8);
FIELD(quern_run_args, scratchpad, 24, 8);
FIELD(quern_run_args, flags, 32, 4);
FIELD(quern_run_args, cancelled, 40, 8);

FIELD(quern_step, struct_size, 0, 8);
FIELD(quern_step, name, 8, 8);
FIELD(quern_step, ops, 16, 8);
FIELD(quern_step, target, 24, 8);
FIELD(quern_step, implementation, 32, 8);
FIELD(quern_step, fallback, 40, 8);
FIELD(quern_step, node_count, 48, 8);
FIELD(quern_step, node_names, 56, 8);
FIELD(quern_step, operations, 64, 8);
FIELD(quern_step, bytes, 72, 8);
FIELD(quern_step, start_us, 80, 8);
FIELD(quern_step, duration_us, 88, 8);

FIELD(quern_tensor, struct_size, 0, 8);
FIELD(quern_tensor, type, 8, 4);
FIELD(quern_tensor, rank, 12, 4);
FIELD(quern_tensor, shape, 16, 8);
FIELD(quern_tensor, data, 24, 8);
FIELD(quern_tensor, buffer, 32, 8);
FIELD(quern_tensor, offset, 40, 8);
FIELD(quern_tensor, strides, 48, 8);

FIXED(quern_tensor_type, 136);
FIELD(quern_tensor_type, type, 0, 4);
FIELD(quern_tensor_type, rank, 4, 4);
FIELD(quern_tensor_type, shape, 8, 128);
// NOLINTEND(bugprone-sizeof-expression, bugprone-macro-parentheses)
