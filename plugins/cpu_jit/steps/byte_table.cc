#include "plugins/cpu_jit/steps/byte_table.h"

#include <array>
#include <numeric>
#include <vector>

namespace quern::cpu_jit {
namespace {

using ByteTable = EpilogueSpec::ByteTable;

bool IsCostly(Function function) {
  using enum Function;
  return function == kSigmoid || function == kTanh || function == kErf || function == kExp ||
         function == kLog || function == kPow || function == kDiv || function == kQuantizeUint8 ||
         function == kQuantizeInt8;
}

// The last quantisation that follows from term `from` alone, by way of something costly; or 0.
int LastFunctionOf(const std::vector<Term>& terms, int from) {
  struct Trace {
    bool follows = false;  // From that term and literals.
    bool is_costly = false;
  };
  std::vector<Trace> traces(terms.size());
  int last = 0;
  for (int i = 0; i < std::ssize(terms); ++i) {
    const Term& term = terms[i];
    Trace& trace = traces[i];
    trace.follows =
        i == from || term.function == Function::kLiteral || (i > from && Arity(term.function) > 0);
    for (int k = 0; i > from && k < Arity(term.function); ++k) {
      trace.follows &= traces[term.arguments[k]].follows;
      trace.is_costly |= traces[term.arguments[k]].is_costly;
    }
    if (trace.follows && trace.is_costly && term.function == Function::kQuantizeUint8) last = i;
    trace.is_costly |= i > from && IsCostly(term.function);
  }
  return last;
}

// Runs the very code that the table stands for, on every byte.
ByteTable Compute(Planner& planner, const Expression& expression, int from, int to) {
  Expression part = {{expression.terms.begin(), expression.terms.begin() + to + 1}, {}};
  for (Term& term : part.terms) term.operand = 0;  // No other is needed.
  part.terms[from] = {.function = Function::kOperand};
  const EpilogueSpec spec = {.expression = part,
                             .operands = {{0, 1, Type::kUint8}},
                             .keeps_denormals = planner.requirements.keeps_denormals,
                             .output_type = Type::kUint8};
  ByteTable table = {from, to, {}};
  std::array<uint8_t, 256> bytes;
  std::iota(bytes.begin(), bytes.end(), 0);
  const auto kernel = planner.KernelFor(ElementwiseSpec{std::ssize(bytes)}, spec);
  if (kernel.entry != nullptr) kernel({{table.entries.data(), {bytes.data()}}, 1});
  return table;
}

}  // namespace

std::optional<ByteTable> Tabulate(Planner& planner, const Expression& expression) {
  for (int from = 0; from < std::ssize(expression.terms); ++from) {
    if (expression.terms[from].function != Function::kQuantizeUint8) continue;
    if (const int to = LastFunctionOf(expression.terms, from))
      return Compute(planner, expression, from, to);
  }
  return std::nullopt;
}

}  // namespace quern::cpu_jit
