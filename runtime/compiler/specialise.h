// Turns a routine into a static graph, as far as its inputs allow.
//
// An If is inlined once its condition is known, and a Scan is unrolled. What cannot be done yet
// becomes calls that follow the static graph: each Loop whose inputs are ready, and last the rest
// of the routine, which is specialised in its turn when the values that decide its shapes are
// known.
//
// The graph and the calls meet in registers: the routine's inputs, then its outputs, then locals.

#ifndef QUERN_RUNTIME_COMPILER_SPECIALISE_H_
#define QUERN_RUNTIME_COMPILER_SPECIALISE_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/layout.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/routine.h"

namespace quern {

using Register = int;
inline constexpr Register kNoRegister = -1;

struct Call {
  std::shared_ptr<const Routine> routine;
  std::vector<Register> inputs, outputs;

  // For a Loop, whose body the routine is. Its trip count and condition may be kNoRegister.
  bool is_loop = false;
  std::string name;
  size_t carried_count = 0;
};

// How a static graph is connected to the routine that it comes from.
struct Wiring {
  std::vector<Register> inputs, outputs;  // In step with the graph's.
  std::vector<RandomDraw> draws;          // The graph's further inputs are their counters.
  int local_count = 0;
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
