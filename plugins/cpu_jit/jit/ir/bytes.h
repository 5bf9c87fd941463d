// Floats to and from int8 and uint8, as vector code. See QUERN_OP_QUANTIZE.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_BYTES_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_BYTES_H_

#include <array>
#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

// Floats from memory that holds float32, int8 or uint8.
Vec LoadFloats(Block& block, const Address& address, int count, Type type);
Vec BroadcastFloat(Block& block, const Address& address, Type type);

// The whole numbers that quantising gives, as floats. An empty `zero` is 0.
Vec Quantize(const Vec& x, const Vec& zero, Type type);

// The bytes that quantising gives for a bundle, in one vector. Narrowing saturates, so this takes
// half as many instructions as the floats do.
class PackedBytes {
 public:
  PackedBytes(const Vec& x, int zero, Type type);

  // Replaces each uint8 with its entry.
  void LookUp(const std::array<uint8_t, 256>& table);

  // The bundle again, if the bytes are uint8.
  Vec AsFloats() const;

  // A vector that starts with the bytes of the bundle's vectors from `first` on, in order.
  Vec From(int first) const;

 private:
  Vec packed_;
  int size_;  // Of the bundle.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_BYTES_H_
