// Runs blocks on a simulated processor, which has a few registers of one integer each.

#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {
namespace {

Address Word(int64_t index) { return G(0) + index; }

// Executes each instruction as it is encoded, and checks it against Encoder's contract.
class Simulator : public Encoder {
 public:
  Simulator(int register_count, bool three_operands, bool memory_operands)
      : Encoder({.lanes = 1,
                 .registers = register_count,
                 .three_operands = three_operands,
                 .fma = three_operands,
                 .fma_only_accumulates = !memory_operands}),
        registers(register_count),
        memory_operands_(memory_operands) {
    std::iota(registers.begin(), registers.end(), 1000);
  }

  bool TakesOperand(const Location& /*memory*/) const override { return memory_operands_; }
  Address NewSpillSlot() override { return Word(-++spills); }

  void EncodeMove(int reg, const Location& from) override {
    ++moves;
    registers.at(reg) = Read(from);
  }
  void EncodeStore(const Address& to, int reg, int /*count*/) override {
    memory[to.displacement] = registers.at(reg);
  }
  void EncodeStoreBytes(const Address& /*to*/, int /*reg*/, int /*count*/) override {
    ADD_FAILURE() << "its memory has only words";
  }
  void EncodeAdvance(Gpr /*pointer*/, const Address& /*bytes*/) override {
    ADD_FAILURE() << "it has no general registers";
  }
  void EncodeOperation(Opcode opcode, int result, int x, const Location& y, int) override {
    ++operations;
    EXPECT_TRUE(features().three_operands || result == x);
    const uint32_t a = registers.at(x), b = Operand(y);
    registers.at(result) = opcode == Opcode::kAdd ? a + b : opcode == Opcode::kMul ? a * b : a - b;
  }
  void EncodeFma(int result, int x, const Location& y, const Location& z) override {
    ++operations;
    EXPECT_TRUE(features().fma &&
                (result == z.reg || (result == x && !features().fma_only_accumulates)));
    EXPECT_TRUE(y.reg >= 0 || z.reg >= 0);
    registers.at(result) = registers.at(x) * Operand(y) + Operand(z);
  }

  std::vector<uint32_t> registers;
  std::map<int64_t, uint32_t> memory;
  int spills = 0, moves = 0, operations = 0;

 private:
  uint32_t Read(const Location& from) const {
    if (from.kind == Location::Kind::kRegister) return registers.at(from.reg);
    if (from.kind == Location::Kind::kConstant) return from.constant->at(0);
    return memory.at(from.address.displacement);
  }
  uint32_t Operand(const Location& from) const {
    EXPECT_TRUE(memory_operands_ || from.kind == Location::Kind::kRegister);
    return Read(from);
  }

  bool memory_operands_;
};

TEST(RegisterAllocator, RandomBlocksComputeTheirValues) {
  constexpr int kUntouched = 0, kBorrowed = 1, kAccumulator = 2, kFirstFree = 3;
  int spills = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Simulator cpu(kFirstFree + 4 + seed % 5, seed % 2 == 0, seed % 3 != 0);
    const std::vector<uint32_t> before = cpu.registers;
    std::map<int64_t, uint32_t> stored;
    uint32_t kept = 0;

    const auto body = [&](Block& b) {
      std::vector<std::pair<Vec, uint32_t>> values = {{b.Borrow(kBorrowed), before[kBorrowed]},
                                                      {b.Take(kAccumulator), before[kAccumulator]}};
      for (int64_t i = 0; i < 60; ++i) {
        const auto [x, a] = values[random() % values.size()];
        const auto [y, c] = values[random() % values.size()];
        const auto [z, d] = values[random() % values.size()];
        const uint32_t word = cpu.memory[i] = random();
        const std::pair<Vec, uint32_t> choices[] = {
            {b.Load(Word(i)), word}, {b.Bits(word), word}, {x + y, a + c},
            {x - y, a - c},          {x * y, a * c},       {Fma(x, y, z), a * c + d}};
        const auto [value, number] = values.emplace_back(choices[random() % std::size(choices)]);
        if (random() % 3 != 0) continue;
        b.Store(Word(100 + i), value);
        stored[100 + i] = number;
      }
      b.Keep(kAccumulator, values.back().first);
      kept = values.back().second;
    };
    Block::Emit(cpu, body, kFirstFree);

    for (const auto& [index, number] : stored) EXPECT_EQ(cpu.memory.at(index), number);
    EXPECT_EQ(cpu.registers[kAccumulator], kept);
    EXPECT_EQ(cpu.registers[kBorrowed], before[kBorrowed]);
    EXPECT_EQ(cpu.registers[kUntouched], before[kUntouched]);
    spills += cpu.spills;
  }
  EXPECT_GT(spills, 400);
}

TEST(RegisterAllocator, DropsWhatIsNotUsed) {
  Simulator cpu(4, true, true);
  Block::Emit(cpu, [](Block& b) { b.Load(Word(0)) * b.Load(Word(1)) + b.Take(0); });
  EXPECT_EQ(cpu.moves + cpu.operations, 0);
}

TEST(RegisterAllocator, AccumulatesInPlaceFromMemory) {
  Simulator cpu(4, true, true);
  cpu.memory[0] = 2;
  Block::Emit(cpu, [](Block& b) { b.Keep(0, Fma(b.Load(Word(0)), b.Borrow(1), b.Take(0))); }, 2);
  EXPECT_EQ(cpu.registers[0], 2 * 1001 + 1000);
  EXPECT_EQ(cpu.moves, 0);
}

TEST(RegisterAllocator, SpillsTheValueThatIsNeededLast) {
  Simulator cpu(3, true, false);
  Block::Emit(cpu, [](Block& b) {
    const Vec x = b.Take(0), late = b.Take(1), y = b.Take(2);
    b.Store(Word(0), ((x + y) * x - y) + late);
  });
  EXPECT_EQ(cpu.spills, 1);
  EXPECT_EQ(cpu.memory.at(-1), 1001);
}

TEST(RegisterAllocator, ReloadsRatherThanSpills) {
  Simulator cpu(3, true, false);
  cpu.memory[0] = 2;
  Block::Emit(cpu, [](Block& b) {
    const Vec x = b.Take(0), y = b.Take(1), loaded = b.Load(Word(0));
    b.Store(Word(1), loaded);
    b.Store(Word(2), ((x + y) * x - y) + loaded);
  });
  EXPECT_EQ(cpu.spills, 0);
  EXPECT_EQ(cpu.memory.at(2), 2001 * 1000 - 1001 + 2);
}

}  // namespace
}  // namespace quern::cpu_jit
