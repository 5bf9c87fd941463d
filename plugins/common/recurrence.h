// The recurrent layers of quern/composites.h, which has their equations, as plugins read them.

#ifndef QUERN_PLUGINS_COMMON_RECURRENCE_H_
#define QUERN_PLUGINS_COMMON_RECURRENCE_H_

#include <array>
#include <cstdint>
#include <string>

#include "base/ir/graph.h"
#include "plugins/common/expression.h"

namespace quern {

// Its floats are held as their bits, so that its bytes can be part of a kernel's key.
struct Activation {
  // Of kResult, which stands for the activation's argument.
  Expression ToExpression() const;

  bool operator==(const Activation&) const = default;

  uint32_t kind = 0;  // A quern_activation.
  uint32_t alpha_bits = 0, beta_bits = 0, clip_bits = 0;
};

struct Recurrence {
  enum Input {
    kX,
    kW,
    kR,
    kBias,
    kLengths,
    kFirstH,
    kFirstC,
    kPeepholes,
    kCandidateBias = kFirstC
  };
  enum Cell : int64_t {
    kRnn,
    kLinearGru,  // With `linear_before_reset`.
    kGru,        // Without: each time step takes two products, one after the other.
    kLstm,
    kCoupledLstm,  // With `input_forget`.
  };

  bool is_lstm() const { return cell >= kLstm; }
  int64_t gates() const { return is_lstm() ? 4 : cell == kRnn ? 1 : 3; }
  bool RunsBackwards(int64_t direction) const { return reverse || direction == 1; }
  const char* name() const { return is_lstm() ? "lstm" : cell == kRnn ? "rnn" : "gru"; }

  Cell cell;
  int64_t steps, batch, input_size, hidden_size, directions;  // No input size if x is projected.
  bool reverse;
  std::array<std::array<Activation, 3>, 2> activations = {};  // f, g and k of each direction.
};

bool IsRecurrent(const Node& node);

// Why a plugin that computes in float32 cannot take a recurrent node; empty if it can.
std::string RecurrenceDeclineReason(const Graph& graph, const Node& node);

// It has the hints for `steps` and `batch`, which stay free.
Recurrence ExampleOfRecurrence(const Graph& graph, const Node& node);

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_RECURRENCE_H_
