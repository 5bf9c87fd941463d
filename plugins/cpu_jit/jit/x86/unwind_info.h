// The UNWIND_INFO of Microsoft's x64 convention, which tells how to undo a function's prolog.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_X86_UNWIND_INFO_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_X86_UNWIND_INFO_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace quern::cpu_jit {

// Is told of each instruction of the prolog in turn, and of the offset where that ends. Registers
// go by their numbers.
class UnwindInfo {
 public:
  void Pushed(size_t end, int reg);
  void Allocated(size_t end, int bytes);

  // These offsets are from the stack pointer after the allocation, and are multiples of 16.
  void SetFramePointer(size_t end, int reg, int offset);
  void SavedVector(size_t end, int reg, int offset);

  // To be placed at a multiple of four bytes.
  std::vector<uint16_t> Words() const;

 private:
  void Add(size_t end, int operation, int detail, std::initializer_list<uint16_t> operands = {});

  std::vector<uint16_t> codes_;  // From the last instruction to the first.
  int prolog_bytes_ = 0, frame_ = 0;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_X86_UNWIND_INFO_H_
