#ifndef QUERN_PLUGINS_OPENCL_DRIVER_CAPABILITIES_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_CAPABILITIES_H_

#include <array>
#include <cstddef>

namespace quern::opencl {

// Of a GPU. It tells only which tiles are likely to be fast.
enum class Maker { kOther, kAmd, kArm, kIntel, kQualcomm };

// What a device and its driver can do. Shared code decides by these and never by a driver's name.
// The defaults describe a modest GPU.
struct Capabilities {
  // Of the device.
  bool gpu = true;  // False when work-items are loops on a CPU.
  Maker maker = Maker::kOther;
  int compute_units = 8;
  size_t max_work_group_size = 256;
  std::array<size_t, 3> max_work_item_sizes = {256, 256, 64};
  size_t local_memory_bytes = 32 << 10;
  size_t max_buffer_bytes = 128 << 20;
  size_t buffer_alignment = 128;  // In bytes; where a sub-buffer may start.
  bool int64 = true;
  bool dedicated_local_memory = true;
  int ptx_architecture = 0;             // 90 for sm_90; 0 where kernels cannot hold inline PTX.
  bool matrix_instructions = false;     // mma.sync, ldmatrix and cp.async: MatrixProbe() builds.
  bool warpgroup_instructions = false;  // Hopper's wgmma: WarpgroupProbe() computes what it should.

  // Of its queues and contexts.
  bool out_of_order_queues = false;
  bool priority_hints = false;
  bool throttle_hints = false;
  bool sub_buffers = true;  // False where they cannot be trusted, and copies stand in for them.
  bool thread_safe = true;  // False where two threads cannot build or allocate at once.
  bool command_buffers = false;  // cl_khr_command_buffer.
  bool printf_callback = false;
  bool pinned_transfers = false;  // Copies are faster from memory that the driver allocated.
  bool small_arguments = false;   // A launch is slow if it passes over some 200 bytes by value.

  // Of its compiler.
  int major_version = 1;             // Of OpenCL.
  bool subgroups = false;            // OpenCL 3.0's, cl_khr_subgroups or Intel's.
  bool integer_dot_product = false;  // cl_khr_integer_dot_product.
  bool arm_dot_product = false;      // Arm's in its place: DotProductProbe() computes rightly.
  bool half_arithmetic = false;      // cl_khr_fp16: HalfSumsProbe() computes rightly.
  bool exact_math = true;            // False when exp, tanh and the like have relaxed accuracy.
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_CAPABILITIES_H_
