// Constants that are computed from others each time they are read.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_
#define QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_

#include <cstddef>
#include <string>
#include <vector>

#include "base/ir/constant.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::ops {

// `inputs` are null where the node's are.
using Constants = std::vector<ConstantPtr>;

// The only output of a node whose extents do not vary. Its id depends on nothing but the node and
// the ids of its inputs.
ConstantPtr MakeLazyConstant(const Signature& node, Constants inputs);

// How a lazy constant is made. A pass can so find the narrow numbers behind weights of float32.
struct Recipe {
  std::string op;
  std::vector<Value> inputs;  // Without a constant where one is left out.
  Attributes attributes;
  Shape shape;  // A reshape is the same constant, and so is in no recipe.
};

// Null for any other constant.
const Recipe* RecipeOf(const Value& value);

// The same bytes, with a recipe that says more than their own does.
ConstantPtr WithRecipe(const Value& value, Recipe recipe);

// Three such recipes. The first has no input: its bytes hold integers that fit the attribute
// `bits`. The second is DequantizeLinear's, with `axis` and `block_size`, on inputs of float32. The
// third is the same without blocks, and has the bytes themselves as a fourth input.
inline constexpr char kFewBitsRecipe[] = "FewBits";
inline constexpr char kBlocksRecipe[] = "DequantiseBlocks";
inline constexpr char kScaledBytesRecipe[] = "ScaledBytes";

// Whether a lazy constant on these inputs would nest deeply, or do work over and over, when it is
// read.
bool WouldBeCostly(const Kernel& kernel, const Constants& inputs);

// All of the kernel's outputs, resident.
Constants Compute(const Kernel& kernel, const Constants& inputs);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_
