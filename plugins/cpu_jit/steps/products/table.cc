#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {
namespace {

using enum Type;
using enum Precision;

// clang-format off
constexpr ProductKind kKinds[] = {
    {"amx_int8",  kUint8,   kInt8,    {Width::k128, Isa::kAmx},      MakeIntegerProductOnAmx},
    {"gemm_vnni", kUint8,   kInt8,    {Width::k256, Isa::kVnni},     MakeIntegerProduct},
    {"gemm_i8mm", kUint8,   kInt8,    {Width::k128, Isa::kI8mm},     MakeIntegerProduct},
    {"gemm_dot",  kUint8,   kInt8,    {Width::k128, Isa::kDot},      MakeIntegerProduct},
    {"gemm_int8", kUint8,   kInt8,    {Width::k128},                 MakeIntegerProduct},
    {"amx_bf16",  kFloat32, kFloat32, {Width::k128, Isa::kAmx},      MakeBfloat16Product, kBf16},
    {"amx_tf32",  kFloat32, kFloat32, {Width::k128, Isa::kAmx},      MakeBfloat16Product, kTf32},
    {"amx_f32",   kFloat32, kFloat32, {Width::k128, Isa::kAmx},      MakeBfloat16Product},
    {"gemm_bf16", kFloat32, kFloat32, {Width::k128, Isa::kFastBf16}, MakeBfloat16Product, kBf16},
    {"gemm",      kFloat32, kFloat32, {Width::k128},                 MakeFloatProduct},

    {"gemm_blocks_int8", kFloat32, kUint8,    {Width::k128}, MakeQuantizingProduct},
    {"gemm_widening",    kFloat32, kUint8,    {Width::k128}, MakeWideningProduct},
    {"gemm_widening",    kFloat32, kInt8,     {Width::k128}, MakeWideningProduct},
    {"gemm_widening",    kFloat32, kFloat16,  {Width::k128}, MakeWideningProduct},
    {"gemm_widening",    kFloat32, kBfloat16, {Width::k128}, MakeWideningProduct},
};
// clang-format on

}  // namespace

std::span<const ProductKind> ProductKinds() { return kKinds; }

std::unique_ptr<WeightProduct> MakeProduct(Planner& planner, const WeightProduct::Layer& layer) {
  const auto type = [&](int i) { return planner.graph.type(layer.group.inputs[i].value).element; };
  for (const ProductKind& kind : kKinds) {
    if (kind.input != type(0) || kind.weights != type(1)) continue;
    if (!planner.machine().isa.Includes(kind.needs) || kind.precision < planner.precision())
      continue;
    if (std::unique_ptr<WeightProduct> product = kind.make(planner, layer)) {
      planner.requirements.implementation = kind.name;
      return product;
    }
  }
  return nullptr;  // The last kind of each pair of types takes any layer.
}

}  // namespace quern::cpu_jit
