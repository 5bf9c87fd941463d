#include "plugins/cpu_jit/jit/ir/block.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "plugins/cpu_jit/jit/ir/register_allocator.h"

namespace quern::cpu_jit {

void Vec::Append(const Vec& single) {
  block = single.block;
  ids[size++] = single.ids[0];
}

void Block::Emit(Encoder& encoder, absl::FunctionRef<void(Block&)> body, int first_free) {
  Block block(encoder);
  body(block);
  encoder.BeginBlock();
  AllocateRegisters(encoder, std::move(block.values_), block.instructions_, first_free);
}

Vec Block::Add(const Value& value) {
  values_.push_back(value);
  return {this, 1, {static_cast<int>(values_.size()) - 1}};
}

Vec Block::Constant(float value) { return Bits(std::bit_cast<uint32_t>(value)); }

Vec Block::Bits(uint32_t bits) { return Bits(0, bits, bits); }

Vec Block::Bits(int count, uint32_t inside, uint32_t outside) {
  std::vector<uint32_t> bits(lanes(), outside);
  std::fill_n(bits.begin(), count, inside);
  return EachLane(std::move(bits));
}

Vec Block::EachLane(std::vector<uint32_t> bits) {
  const auto [entry, is_new] = constants_.try_emplace(std::move(bits));
  if (is_new)
    entry->second = Add({.memory = {.kind = Location::Kind::kConstant, .constant = &entry->first}});
  return entry->second;
}

Vec Block::Load(const Address& address, int count, Element element) {
  return Add({.memory = {.kind = Location::Kind::kMemory,
                         .count = count,
                         .address = address,
                         .element = element}});
}

Vec Block::Broadcast(const Address& address, Element element) {
  return Add(
      {.memory = {.kind = Location::Kind::kBroadcast, .address = address, .element = element}});
}

void Block::Store(const Address& address, const Vec& value, int count) {
  instructions_.push_back({Opcode::kStore, -1, {value.ids[0], -1, -1}, count, address});
}

void Block::StoreBytes(const Address& address, const Vec& value, int count) {
  instructions_.push_back({Opcode::kStoreBytes, -1, {value.ids[0], -1, -1}, count, address});
}

void Block::Advance(Gpr pointer, const Address& bytes) {
  instructions_.push_back({Opcode::kAdvance, -1, {-1, -1, -1}, pointer.number, bytes});
}

Vec Block::Take(int reg) { return Add({.reg = reg}); }

Vec Block::Borrow(int reg) { return Add({.reg = reg, .borrowed = true}); }

void Block::Keep(int reg, const Vec& value) {
  instructions_.push_back({Opcode::kKeep, -1, {value.ids[0], -1, -1}, reg});
}

Vec Block::Apply(Opcode opcode, const Vec& a, int immediate) {
  return Compute(opcode, {a}, immediate);
}

Vec Block::Apply(Opcode opcode, const Vec& a, const Vec& b, int immediate) {
  return Compute(opcode, {a, b}, immediate);
}

Vec Block::Fma(const Vec& a, const Vec& b, const Vec& c) {
  return encoder_.features().fma ? Compute(Opcode::kFma, {a, b, c}, 0) : c + a * b;
}

Vec Block::Compute(Opcode opcode, std::initializer_list<Vec> arguments, int immediate) {
  Vec result;
  const int size = std::ranges::max(arguments, {}, &Vec::size).size;
  for (int i = 0; i < size; ++i) {
    result.Append(Add({}));
    Instruction instruction = {.opcode = opcode, .result = result.ids[i], .immediate = immediate};
    std::ranges::transform(arguments, instruction.arguments.begin(),
                           [&](const Vec& argument) { return argument[i].ids[0]; });
    instructions_.push_back(instruction);
  }
  return result;
}

}  // namespace quern::cpu_jit
