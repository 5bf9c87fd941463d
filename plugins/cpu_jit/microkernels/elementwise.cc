// An expression on its own.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

void Generate(Assembler& a, const ElementwiseSpec& spec, const SinkSpec& sink_spec) {
  SinkEmitter sink(a, sink_spec);
  a.CountDown(a.Argument(offsetof(ElementwiseSpec::Arguments, rows)), [&] {
    a.InGroups(a.rcx, spec.columns, 8 * a.lanes(), [&](int count) {
      Block::Emit(a, [&](Block& b) {
        std::vector<Cell> cells;
        for (int column = 0; column < count; column += a.lanes()) {
          cells.push_back({b.Constant(0), 0, column, std::min(a.lanes(), count - column)});
        }
        sink.Write(b, cells);
      });
      sink.Advance(0, count);
    });
    sink.Advance(1, -spec.columns);
  });
}

}  // namespace quern::cpu_jit
