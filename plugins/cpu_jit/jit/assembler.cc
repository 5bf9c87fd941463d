#include "plugins/cpu_jit/jit/assembler.h"

namespace quern::cpu_jit {

void Assembler::EmitBody(absl::FunctionRef<void(Assembler&)> body) {
  body(*this);
  if (before_return_) before_return_();
}

void Assembler::Repeat(const Scalar& counter, int64_t times, Body body) {
  if (times == 1) body();
  if (times <= 1) return;
  Set(counter, times);
  CountDown(counter, body);
}

void Assembler::InChunks(const Scalar& counter, int64_t total, int chunk,
                         absl::FunctionRef<void(int count)> body) {
  Repeat(counter, total / chunk, [&] { body(chunk); });
  if (total % chunk != 0) body(static_cast<int>(total % chunk));
}

void Assembler::InVectors(Gpr left, int chunk, absl::FunctionRef<void(int count)> body) {
  for (const int count : {chunk, lanes()}) WhileAtLeast(left, count, [&] { body(count); });
  IfNotZero(left, [&] {
    SetTail(left);
    body(tail());
  });
}

}  // namespace quern::cpu_jit
