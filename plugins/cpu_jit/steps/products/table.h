// The one table of products: what each multiplies, and what it needs of the processor.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_TABLE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_TABLE_H_

#include <memory>
#include <span>

#include "plugins/cpu_jit/steps/products/weight_product.h"

namespace quern::cpu_jit {

struct ProductKind {
  const char* name;
  Type input, weights;
  Isa needs;

  // Null if a later kind would do better on this layer.
  std::unique_ptr<WeightProduct> (*make)(Planner& planner, const WeightProduct::Layer& layer);

  Precision precision = Precision::kF32;  // The most that it serves.
};

// The best first.
std::span<const ProductKind> ProductKinds();

// The first kind that takes the layer's types, on this processor and at this precision. The step
// gets its name.
std::unique_ptr<WeightProduct> MakeProduct(Planner& planner, const WeightProduct::Layer& layer);

// The kinds, each in the file of its name.
std::unique_ptr<WeightProduct> MakeBfloat16Product(Planner& planner,
                                                   const WeightProduct::Layer& layer);
std::unique_ptr<WeightProduct> MakeFloatProduct(Planner& planner,
                                                const WeightProduct::Layer& layer);
std::unique_ptr<WeightProduct> MakeIntegerProduct(Planner& planner,
                                                  const WeightProduct::Layer& layer);
std::unique_ptr<WeightProduct> MakeQuantizingProduct(Planner& planner,
                                                     const WeightProduct::Layer& layer);
std::unique_ptr<WeightProduct> MakeWideningProduct(Planner& planner,
                                                   const WeightProduct::Layer& layer);
std::unique_ptr<WeightProduct> MakeIntegerProductOnAmx(Planner& planner,
                                                       const WeightProduct::Layer& layer);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_TABLE_H_
