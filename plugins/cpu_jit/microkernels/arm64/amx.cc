// The steps name this generator, but ask for it only with Isa::kAmx, which is x86's.

#include "plugins/cpu_jit/microkernels/amx.h"

#include "plugins/cpu_jit/jit/arm64/assembler.h"

namespace quern::cpu_jit {

void Generate(Assembler& a, const AmxSpec& /*spec*/, const EpilogueSpec& /*epilogue*/) {
  Arm64Assembler::Of(a).reportError(asmjit::kErrorInvalidArch);
}

}  // namespace quern::cpu_jit
