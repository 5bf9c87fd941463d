// An expression on its own.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

void Generate(Assembler& a, const ElementwiseSpec& spec, const EpilogueSpec& epilogue_spec) {
  using Arguments = ElementwiseSpec::Arguments;
  EpilogueEmitter epilogue(a, epilogue_spec);
  const bool reads_results = spec.result_stride != 0;
  const Gpr results = G(3), columns_left = G(0);

  const auto compute = [&](int count) {
    Block::Emit(a, [&](Block& b) {
      std::vector<OutputVector> outputs;
      for (int column = 0; column < count; column += a.lanes()) {
        const int lanes = std::min(a.lanes(), count - column);
        outputs.push_back({reads_results ? b.Load(results + 4 * column, lanes) : b.Constant(0), 0,
                           column, lanes});
      }
      epilogue.Write(b, outputs);
    });
    epilogue.Advance(0, count);
    if (reads_results) a.Advance(results, 4 * count);
  };

  a.CountDown(a.Argument(offsetof(Arguments, rows)), [&] {
    if (reads_results) a.Assign(results, a.Argument(offsetof(Arguments, results)));
    a.Advance(a.Argument(offsetof(Arguments, results)), 4 * spec.result_stride);
    epilogue.AlongRow(spec.columns, [&] {
      if (spec.columns != kGiven)
        return a.InChunks(columns_left, spec.columns, 8 * a.lanes(), compute);
      a.Assign(columns_left, a.Argument(offsetof(Arguments, columns)));
      a.InVectors(columns_left, 4 * a.lanes(), compute);
    });
  });
}

}  // namespace quern::cpu_jit
