// General registers, and the addresses that are made of them, for any architecture.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_ADDRESS_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_ADDRESS_H_

#include <cstdint>

namespace quern::cpu_jit {

struct Address;

// A general register. Each back end has its own for each number.
struct Gpr {
  bool operator==(const Gpr&) const = default;
  constexpr Address operator+(int64_t bytes) const;
  constexpr Address operator+(Gpr index) const;

  int number;
};

// What an assembler's own operations may change, where they say so.
inline constexpr Gpr kScratch = {0};
inline constexpr Gpr kStack = {4};
inline constexpr Gpr kArguments = {7};  // Points at the function's arguments.

// The twelve that are free for a generator, which is all that x86 has. They have its numbers too.
constexpr Gpr G(int index) { return {index < 3 ? 1 + index : index == 3 ? 6 : 4 + index}; }

// An assembler specialises this with `static Address From(const Operand&)`, for its own notation.
template <typename Operand>
struct AddressConversion;

// base + index * scale + displacement. It is written as such a sum.
struct Address {
  static constexpr Gpr kNoIndex = {-1};

  Address() = default;
  constexpr Address(Gpr base, int64_t displacement = 0, Gpr index = kNoIndex, int scale = 1)
      : base(base), index(index), scale(scale), displacement(displacement) {}

  template <typename Operand, typename = decltype(&AddressConversion<Operand>::From)>
  Address(const Operand& operand) : Address(AddressConversion<Operand>::From(operand)) {}

  constexpr Address operator+(int64_t bytes) const {
    return {base, displacement + bytes, index, scale};
  }

  bool HasRegistersOf(const Address& other) const {
    return base == other.base && index == other.index && scale == other.scale;
  }

  Gpr base = {}, index = kNoIndex;
  int scale = 1;  // 1, 2, 4 or 8.
  int64_t displacement = 0;
};

constexpr Address Gpr::operator+(int64_t bytes) const { return {*this, bytes}; }
constexpr Address Gpr::operator+(Gpr index) const { return {*this, 0, index}; }

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_ADDRESS_H_
