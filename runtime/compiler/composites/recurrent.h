// What the lowerings of recurrent layers share with their composites.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_RECURRENT_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_RECURRENT_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "quern/composites.h"

namespace quern::ops {

struct CellKind {
  std::string_view composite;
  int64_t gates;
  size_t activations;  // Of one direction.
  size_t states;       // h, and in an LSTM c too.
};

inline constexpr CellKind kRnnCell = {QUERN_OP_RNN, 1, 1, 1};
inline constexpr CellKind kGruCell = {QUERN_OP_GRU, 3, 2, 1};
inline constexpr CellKind kLstmCell = {QUERN_OP_LSTM, 4, 3, 2};

struct ActivationKind {
  const char* name;  // In ONNX.
  int parameters = 0;
  float alpha = 0, beta = 0;  // Their defaults.
};

// In the order of quern_activation.
inline constexpr ActivationKind kActivationKinds[] = {
    {"Sigmoid"},
    {"Tanh"},
    {"Relu"},
    {"Softsign"},
    {"Softplus"},
    {"LeakyRelu", 1, 0.01F},
    {"Elu", 1, 1},
    {"ThresholdedRelu", 1, 1},
    {"Affine", 2, 1, 0},
    {"HardSigmoid", 2, 0.2F, 0.5F},
    {"ScaledTanh", 2, 1, 1},
};

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_RECURRENT_H_
