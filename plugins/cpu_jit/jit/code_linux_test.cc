#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/code.h"

namespace quern::cpu_jit {
namespace {

TEST(Code, CannotBeWritten) {
  const auto machine_code = Assembler::Assemble(DetectMachine({})->isa, [](Assembler&) {});
  const Code code = Code::Load(machine_code.value()).value();
  const auto address = reinterpret_cast<uintptr_t>(code.entry());
  std::ifstream maps("/proc/self/maps");
  std::string found, permissions, rest;
  uintptr_t begin = 0, end = 0;
  while ((maps >> std::hex >> begin).ignore() >> end >> permissions && std::getline(maps, rest)) {
    EXPECT_NE(permissions, "rwxp");
    if (begin <= address && address < end) found = permissions;
  }
  EXPECT_EQ(found, "r-xp");
}

}  // namespace
}  // namespace quern::cpu_jit
