#include "plugins/cpu_jit/jit/x86/unwind_info.h"

namespace quern::cpu_jit {
namespace {

constexpr int kVersion = 1;

// Microsoft's UWOP_ constants.
enum Operation { kPushNonvol = 0, kAllocLarge = 1, kSetFpreg = 3, kSaveXmm128 = 8 };

uint16_t Word(int low, int high) { return static_cast<uint16_t>(low | high << 8); }

}  // namespace

void UnwindInfo::Pushed(size_t end, int reg) { Add(end, kPushNonvol, reg); }

void UnwindInfo::Allocated(size_t end, int bytes) {
  Add(end, kAllocLarge, 0, {static_cast<uint16_t>(bytes / 8)});
}

void UnwindInfo::SetFramePointer(size_t end, int reg, int offset) {
  frame_ = reg | offset / 16 << 4;
  Add(end, kSetFpreg, 0);
}

void UnwindInfo::SavedVector(size_t end, int reg, int offset) {
  Add(end, kSaveXmm128, reg, {static_cast<uint16_t>(offset / 16)});
}

std::vector<uint16_t> UnwindInfo::Words() const {
  std::vector<uint16_t> words = codes_;
  words.insert(words.begin(),
               {Word(kVersion, prolog_bytes_), Word(static_cast<int>(codes_.size()), frame_)});
  if (words.size() % 2 != 0) words.push_back(0);
  return words;
}

void UnwindInfo::Add(size_t end, int operation, int detail,
                     std::initializer_list<uint16_t> operands) {
  prolog_bytes_ = static_cast<int>(end);
  codes_.insert(codes_.begin(), operands);
  codes_.insert(codes_.begin(), Word(prolog_bytes_, operation | detail << 4));
}

}  // namespace quern::cpu_jit
