// Finds out how a file stores a constant of float32, from the recipes of its lazy constants. So the
// spelling does not matter: DequantizeLinear, or Cast, Sub and Mul, with any reshapes between them.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_STORED_MATRIX_H_
#define QUERN_RUNTIME_COMPILER_PASSES_STORED_MATRIX_H_

#include <array>
#include <cstdint>
#include <optional>

#include "base/ir/graph.h"

namespace quern::passes {

using MatrixSize = std::array<int64_t, 2>;

// A matrix that is (levels - zeros) * scales. The levels are narrower than float32.
struct StoredMatrix {
  // Each of its numbers serves a block of the matrix. Its value's shape means nothing.
  struct Part {
    explicit operator bool() const { return value.constant != nullptr; }

    Value value = {};
    MatrixSize block = {1, 1};
    bool by_columns = false;  // The order in which its numbers lie.
  };

  // Makes it that of the transposed matrix.
  void Transpose();

  // Takes the levels as they lie in the file, if they are transposed on their way here.
  void UndoTranspositions(MatrixSize size);

  // How many bits the levels take in the file.
  int Bits() const;

  Part levels, scales = {}, zeros = {};  // The last two are float32.
};

// Of a constant whose numbers are taken as a matrix of that size.
std::optional<StoredMatrix> FindStoredMatrix(const Value& floats, MatrixSize size);

// The same numbers in 8 or 16 bits, if they were cast from those and at most moved.
std::optional<Value> Narrowed(const Value& floats);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_STORED_MATRIX_H_
