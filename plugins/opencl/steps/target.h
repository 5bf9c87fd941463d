#ifndef QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/driver/capabilities.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

enum class Precision { kF32, kTf32, kBf16, kF16 };
inline constexpr std::array<std::string_view, 4> kPrecisionNames = {"f32", "tf32", "bf16", "f16"};

// What a graph is lowered for.
struct Target {
  // Whether a temporary that only buys speed may be so large. A gibibyte is within every kernel's
  // 32-bit indices, and leaves most of a device's memory to what is needed.
  bool AffordsTemporary(Extent bytes) const {
    return bytes <= std::min<size_t>(capabilities.max_buffer_bytes, 1 << 30);
  }

  // For a step whose variant is chosen by the hint of `work`, of which `unit_work` fills a compute
  // unit. Guards that it stays where that choice costs little: within a factor, or too small to
  // fill a large GPU. The factor is the same for all steps, so that their guards leave a wide
  // range.
  void GuardNearHint(Extent work, int64_t unit_work) const {
    constexpr int64_t kFactor = 4, kLargeGpuUnits = 128;
    if (!capabilities.gpu) return;
    const int64_t filling = unit_work * kLargeGpuUnits, hint = work.hint();
    static_cast<void>(work <= std::max(hint * kFactor, filling));
    if (hint > filling) static_cast<void>(work >= hint / kFactor);
  }

  // That of a float product's operands, and of what lies between such products.
  Type OperandType() const {
    if (precision == Precision::kBf16) return Type::kBfloat16;
    return precision == Precision::kF16 ? Type::kFloat16 : Type::kFloat32;
  }

  // Whether products may use kernels/gemm_half_sums.cl.
  bool SumsInHalves() const {
    return half_sums && precision == Precision::kF16 && capabilities.half_arithmetic &&
           !capabilities.matrix_instructions;
  }

  Capabilities capabilities = {};
  Precision precision = Precision::kF32;
  bool winograd = true;
  bool half_sums = false;

  // Users' kernels. They get dense tensors of the graph's types; what is left out is null.
  std::function<bool(const Node&)> is_custom = [](const Node&) { return false; };
  std::function<StatusOr<Launch>(const Node&, std::span<const StorageRef> inputs,
                                 std::span<const StorageRef> outputs)>
      custom = {};
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TARGET_H_
