// Turns a routine into a static graph, as far as its inputs allow.
//
// An If is inlined once its condition is known, and a short Scan is unrolled. What cannot be done
// yet becomes calls that follow the static graph: each loop and each operator on sequences whose
// inputs are there, and last the rest of the routine, which is specialised in its turn when the
// values that decide its shapes are known.

#ifndef QUERN_RUNTIME_COMPILER_SPECIALISE_H_
#define QUERN_RUNTIME_COMPILER_SPECIALISE_H_

#include <span>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/call.h"
#include "runtime/compiler/layout.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/routine.h"

namespace quern {

// How a static graph is connected to the routine that it comes from.
struct Wiring {
  std::vector<Register> inputs, outputs;  // In step with the graph's.
  std::vector<RandomDraw> draws;          // The graph's further inputs are their counters.
  int local_count = 0;

  // An output of the graph that is the whole of an input with room, and is to be that memory.
  struct Growth {
    size_t output;
    Register input;
    Extent length;  // What the routine's output has of it.
  };
  std::vector<Growth> growths;

  std::vector<Call> calls;
};

struct Specialised {
  Graph graph;
  Wiring wiring;
};

StatusOr<Specialised> Specialise(const Routine& routine, std::span<const Argument> inputs,
                                 const BuilderOptions& options);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_SPECIALISE_H_
