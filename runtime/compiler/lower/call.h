// An operator applied to tensors, as a lowering or a decomposition gets it.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_CALL_H_
#define QUERN_RUNTIME_COMPILER_LOWER_CALL_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/ir/graph.h"
#include "runtime/compiler/lower/emitter.h"

namespace quern::ops {

struct Call {
  // No tensor if it is left out.
  Tensor operator[](size_t index) const { return index < inputs.size() ? inputs[index] : Tensor(); }

  int64_t Int(std::string_view name, int64_t otherwise = 0) const;
  bool Flag(std::string_view name, bool otherwise = false) const;
  float Float(std::string_view name, float otherwise = 0) const;
  const Shape& Ints(std::string_view name) const { return attributes.Ints(name); }

  // One of `choices`, by default the first.
  std::string_view Choice(std::string_view name, std::initializer_list<const char*> choices) const;

  // The attribute "axis" of the first input, not negative.
  int Axis(int64_t otherwise) const;

  Emitter& emitter;
  std::string_view op;
  Tensors inputs;
  const Attributes& attributes;
  size_t output_count = 1;
};

// Lets a lowering return one tensor or several.
struct Results : Tensors {
  using Tensors::Tensors;
  Results(Tensor only) : Tensors{only} {}
  Results(Tensors all) : Tensors(std::move(all)) {}
};

// Emits any operator: by its lowering, as a composite, or as a kernel.
inline Tensors Apply(const Call& call) { return call.emitter.dispatch()(call); }

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_CALL_H_
