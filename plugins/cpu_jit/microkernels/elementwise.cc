// An expression on its own.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

void Generate(Assembler& a, const ElementwiseSpec& spec, const EpilogueSpec& epilogue_spec) {
  EpilogueEmitter epilogue(a, epilogue_spec);
  a.CountDown(a.Argument(offsetof(ElementwiseSpec::Arguments, rows)), [&] {
    a.InChunks(a.rcx, spec.columns, 8 * a.lanes(), [&](int count) {
      Block::Emit(a, [&](Block& b) {
        std::vector<OutputVector> outputs;
        for (int column = 0; column < count; column += a.lanes()) {
          outputs.push_back({b.Constant(0), 0, column, std::min(a.lanes(), count - column)});
        }
        epilogue.Write(b, outputs);
      });
      epilogue.Advance(0, count);
    });
    epilogue.Advance(1, -spec.columns);
  });
}

}  // namespace quern::cpu_jit
