#include "plugins/cpu_jit/jit/arm64/assembler.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace quern::cpu_jit {
namespace {

using a64::ptr;
using a64::v;

// Keeps the first of asmjit's errors.
class FirstError : public asmjit::ErrorHandler {
 public:
  void handleError(asmjit::Error error, const char* message, asmjit::BaseEmitter* /*by*/) override {
    if (!status.ok()) return;
    status = Error(error == asmjit::kErrorOutOfMemory ? QUERN_OUT_OF_MEMORY : QUERN_INTERNAL,
                   "cannot generate a kernel: ", message);
  }

  Status status;
};

// Whether a load or a store of so many bytes has room for this displacement.
bool Reaches(int64_t displacement, int bytes) {
  return (displacement >= -256 && displacement < 256) ||
         (displacement >= 0 && displacement < 4096 * bytes && displacement % bytes == 0);
}

// A vector's first 1, 2, 4, 8 or 16 bytes, and such a piece of it from `at` on.
a64::Vec FirstBytes(int vector, int bytes) {
  const a64::Vec pieces[] = {v(vector).b(), v(vector).h(), v(vector).s(), v(vector).d(), v(vector)};
  return pieces[std::countr_zero(static_cast<unsigned>(bytes))];
}
a64::Vec LaterBytes(int vector, int at, int bytes) {
  return bytes == 1 ? v(vector).b(at) : v(vector).s(at / 4);
}

}  // namespace

StatusOr<MachineCode> Assembler::Assemble(Isa isa, absl::FunctionRef<void(Assembler&)> body) {
  FirstError error;
  asmjit::CodeHolder code;
  if (code.init(asmjit::Environment(asmjit::Arch::kAArch64)) != asmjit::kErrorOk) {
    return Error(QUERN_OUT_OF_MEMORY, "cannot generate a kernel");
  }
  code.setErrorHandler(&error);
  Arm64Assembler a(isa, code);
  a.EmitFunction(body);
  QUERN_TRY(error.status);
  return MachineCode{{a.bufferData(), a.bufferPtr()}};
}

Arm64Assembler::Arm64Assembler(Isa isa, asmjit::CodeHolder& code)
    : a64::Assembler(&code),
      cpu_jit::Assembler(isa, {.lanes = Lanes(isa),
                               .registers = VectorRegisters(isa),
                               .three_operands = true,
                               .fma = true,
                               .loads_float16 = true,
                               .fma_only_accumulates = true,
                               .extremes_keep_nan = true,
                               .to_int_saturates = true,
                               .shuffles_clear_from_16 = true}) {}

// A callee keeps the low halves of v8 to v15, and x19 to x29, of which kernels use only the last.
void Arm64Assembler::EmitFunction(absl::FunctionRef<void(cpu_jit::Assembler&)> body) {
  using a64::d, a64::sp, a64::x29, a64::x30;
  constexpr int kSavedBytes = 16 + 8 * 8;
  const auto take_frame = [&] {
    sub(sp, sp, frame_bytes_ & ~0xFFF);
    sub(sp, sp, frame_bytes_ & 0xFFF);
  };

  stp(x29, x30, a64::ptr_pre(sp, -kSavedBytes));
  mov(x29, sp);
  for (int i = 8; i < 16; i += 2) stp(d(i), d(i + 1), ptr(x29, 16 + 8 * (i - 8)));
  mov(X(kArguments), a64::x0);
  const size_t frame_at = offset();
  take_frame();  // Its size is not known yet.
  EmitBody(body);
  mov(sp, x29);
  for (int i = 8; i < 16; i += 2) ldp(d(i), d(i + 1), ptr(x29, 16 + 8 * (i - 8)));
  ldp(x29, x30, a64::ptr_post(sp, kSavedBytes));
  ret(x30);
  EmitConstants();

  const size_t end = offset();
  setOffset(frame_at);
  take_frame();
  setOffset(end);
}

Address Arm64Assembler::Reserve(int bytes) {
  return kStack + std::exchange(frame_bytes_, frame_bytes_ + (bytes + 15) / 16 * 16);
}

// ---- Constants

void Arm64Assembler::LoadConstant(int vector, const std::vector<uint32_t>& lanes) {
  const uint32_t byte = lanes[0] & 0xFF;
  if (std::ranges::count(lanes, byte * 0x0101'0101) == std::ssize(lanes)) {
    movi(v(vector).b16(), byte);
    return;
  }
  if (constants_.empty()) first_constant_used_at_ = offset();
  const auto [entry, is_new] = constants_.try_emplace(lanes);
  if (is_new) entry->second = newLabel();
  ldr(v(vector), ptr(entry->second));
}

void Arm64Assembler::EmitConstants() {
  while (offset() % 16 != 0) embedUInt32(0);
  for (const auto& [lanes, label] : std::exchange(constants_, {})) {
    bind(label);
    embed(lanes.data(), 4 * lanes.size());
  }
}

// A load reaches 1 MB, so a long kernel has its constants along the way.
void Arm64Assembler::BeginBlock() {
  known_ = {};
  if (constants_.empty() || offset() - first_constant_used_at_ < 256 << 10) return;
  const asmjit::Label after = newLabel();
  b(after);
  EmitConstants();
  bind(after);
}

// ---- Addresses

void Arm64Assembler::InBlock(Body emit) {
  if (known_.until != offset()) known_ = {};
  in_block_ = true;
  emit();
  in_block_ = false;
  known_.until = offset();
}

// A block mostly goes on near the last address, so kPointer serves again or moves a little.
a64::Mem Arm64Assembler::At(const Address& address, int bytes) {
  const auto& [base, index, scale, displacement] = address;
  if (index == Address::kNoIndex && Reaches(displacement, bytes)) {
    return ptr(X(base), static_cast<int32_t>(displacement));
  }
  if (displacement == 0 && scale == 1) return ptr(X(base), X(index));
  const std::optional<Address>& near = known_.pointer;
  if (in_block_ && near && near->HasRegistersOf(address) &&
      Reaches(displacement - near->displacement, bytes)) {
    return ptr(X(kPointer), static_cast<int32_t>(displacement - near->displacement));
  }
  int64_t rest = Reaches(displacement, bytes) ? displacement : displacement & 0xFFF;
  if (!Reaches(rest, bytes)) rest = 0;
  return ptr(Pointer(address + -rest), static_cast<int32_t>(rest));
}

a64::Gp Arm64Assembler::Pointer(const Address& address) {
  if (address.index == Address::kNoIndex && address.displacement == 0) return X(address.base);
  const std::optional<Address> near = std::exchange(known_.pointer, address);
  if (in_block_ && near && near->HasRegistersOf(address) &&
      std::abs(address.displacement - near->displacement) < 4096) {
    AddNumber(X(kPointer), X(kPointer), address.displacement - near->displacement);
  } else {
    PointAt(kPointer, address);
  }
  return X(kPointer);
}

// ---- Vectors in memory

void Arm64Assembler::SetTail(const Scalar& count) {
  has_tail_ = true;
  Assign(kTail, count);
}

// Each count that a tail may have gets a branch. They all go one way in a call.
void Arm64Assembler::ForEachTail(int count, absl::FunctionRef<void(int count)> body) {
  if (!has_tail_ || count != tail()) return body(count);
  const asmjit::Label done = newLabel();
  for (count = lanes(); count > 1; --count) {
    const asmjit::Label fewer = newLabel();
    cmp(X(kTail), count);
    b_ne(fewer);
    known_ = {};
    body(count);
    b(done);
    bind(fewer);
  }
  known_ = {};
  body(1);
  bind(done);
  known_ = {};
}

// Three elements are two and then one.
void Arm64Assembler::LoadElements(int vector, const Address& address, int count, int size) {
  ForEachTail(count, [&](int exact) {
    const int bytes = (exact == 3 ? 2 : exact) * size;
    ldr(FirstBytes(vector, bytes), At(address, bytes));
    if (exact == 3) ld1(LaterBytes(vector, bytes, size), ptr(Pointer(address + bytes)));
  });
}

void Arm64Assembler::StoreElements(const Address& address, int vector, int count, int size) {
  ForEachTail(count, [&](int exact) {
    const int bytes = (exact == 3 ? 2 : exact) * size;
    str(FirstBytes(vector, bytes), At(address, bytes));
    if (exact == 3) st1(LaterBytes(vector, bytes, size), ptr(Pointer(address + bytes)));
  });
}

void Arm64Assembler::Load(int vector, const Address& address, int count) {
  LoadElements(vector, address, count, 4);
}

void Arm64Assembler::LoadAndAdvance(int first, int count, Gpr pointer) {
  for (const int end = first + count; first < end; first += 4) {
    const auto reg = [&](int i) { return v(first + i).b16(); };
    const int some = std::min(end - first, 4);
    const a64::Mem next = a64::ptr_post(X(pointer), 16 * some);
    if (some == 1) ld1(reg(0), next);
    if (some == 2) ld1(reg(0), reg(1), next);
    if (some == 3) ld1(reg(0), reg(1), reg(2), next);
    if (some == 4) ld1(reg(0), reg(1), reg(2), reg(3), next);
  }
}

}  // namespace quern::cpu_jit
