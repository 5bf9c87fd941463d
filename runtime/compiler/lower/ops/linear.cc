// Products of matrices.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

Results Gemm(const Call& c) {
  Require(c[1].rank() == 2, "the second input is ", c[1].type(), ", but must be a matrix");
  const Tensor a = c.Flag("transA") && c[0].rank() > 1 ? MoveAxis(c[0], -1, -2) : c[0];
  const Tensor b = c.Flag("transB") ? Transpose(c[1], {1, 0}) : c[1];
  const float alpha = c.Float("alpha", 1), beta = c.Float("beta", 1);
  // As integers, factors would lose their fractions.
  const bool widens =
      !IsFloat(a.element()) && (alpha != std::trunc(alpha) || beta != std::trunc(beta));
  const auto scaled = [&](Tensor x, float factor) {
    return Scaled(widens ? Cast(x, Type::kFloat64) : x, factor);
  };
  Tensor y = scaled(MatMul(a, b), alpha);
  if (c[2] && beta != 0) y = Reshape(y + scaled(c[2], beta), y.shape());
  return Cast(y, a.element());
}

// A tensor with a letter for each axis. The axes of an ellipsis have the characters from 1 up,
// counted from the last.
struct Labelled {
  bool Has(char label) const { return labels.find(label) != std::string::npos; }
  Extent ExtentOf(char label) const { return tensor.dim(labels.find(label)); }

  // In that order, with extent 1 for the labels that it lacks.
  Tensor Arranged(std::string_view order) const {
    Shape perm;
    Extents shape;
    for (const char label : order) {
      if (Has(label)) perm.push_back(labels.find(label));
      shape.push_back(Has(label) ? ExtentOf(label) : Extent(1));
    }
    return Reshape(Transpose(tensor, perm), shape);
  }

  Tensor tensor;
  std::string labels;
};

std::string EllipsisLabels(int count) {
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

std::string Expanded(std::string term, int ellipsis_axes) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  Require(std::ranges::all_of(term, absl::ascii_isalpha), "the term \"", term, "\" is malformed");
  return dots != std::string::npos ? term.insert(dots, EllipsisLabels(ellipsis_axes)) : term;
}

// Takes the diagonal where a label repeats, and sums over the labels that are not `needed`.
Labelled Simplified(const Labelled& x, std::string_view needed) {
  const Extents dense = DenseStrides(x.tensor.shape());
  std::string labels;
  Extents shape, strides;
  for (size_t axis = 0; axis < x.labels.size(); ++axis) {
    const char label = x.labels[axis];
    Require(Unify(x.ExtentOf(label), x.tensor.dim(axis)), "a label has two extents in ",
            x.tensor.type());
    if (labels.find(label) == std::string::npos) {
      labels += label;
      shape.push_back(x.ExtentOf(label));
      strides.push_back(0);
    }
    strides[labels.find(label)] += dense[axis];
  }
  Labelled result = {x.tensor, labels};
  if (labels != x.labels) {
    result.tensor = Primitive(QUERN_OP_VIEW, {x.tensor},
                              {{"shape", shape}, {"strides", strides}, {"offset", 0}});
  }
  for (size_t axis = labels.size(); axis-- > 0;) {
    if (needed.find(labels[axis]) != std::string::npos) continue;
    result.tensor = At(SumOver(result.tensor, {static_cast<int64_t>(axis)}), axis, 0);
    result.labels.erase(axis, 1);
  }
  return result;
}

Labelled Contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  std::string batch, rows, summed, columns;
  for (const char label : a.labels) {
    (!b.Has(label) ? rows : needed.find(label) != std::string::npos ? batch : summed) += label;
  }
  for (const char label : b.labels) {
    if (!a.Has(label)) columns += label;
  }
  const std::string labels = batch + rows + columns;
  const auto extents = [](const Labelled& x, std::string_view of) {
    Extents shape;
    for (const char label : of) shape.push_back(x.ExtentOf(label));
    return shape;
  };
  if (summed.empty() || !Unify(extents(a, summed), extents(b, summed))) {
    const std::string all = labels + summed;
    return Simplified({a.Arranged(all) * b.Arranged(all), all}, labels);
  }
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    return Reshape(
        x.Arranged(batch + down + across),
        Joined(extents(x, batch), {Product(extents(x, down)), Product(extents(x, across))}));
  };
  const Tensor product = MatMul(matrices(a, rows, summed), matrices(b, summed, columns));
  const Extents leading = product.shape().Part(0, batch.size());
  return {Reshape(product, Joined(Joined(leading, extents(a, rows)), extents(b, columns))), labels};
}

Results Einsum(const Call& c) {
  std::string equation(c.attributes.Text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<std::string> terms = absl::StrSplit(equation.substr(0, arrow), ',');
  Require(terms.size() == c.inputs.size() && terms.size() <= 64, "the equation \"", equation,
          "\" does not fit ", c.inputs.size(), " inputs");

  std::string all;
  int ellipsis_axes = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int spare = c[i].rank() + 3 - static_cast<int>(terms[i].size());
    if (terms[i].find("...") != std::string::npos) ellipsis_axes = std::max(ellipsis_axes, spare);
    all += terms[i] = Expanded(terms[i], spare);
    Require(std::ssize(terms[i]) == c[i].rank(), "the equation \"", equation, "\" does not fit ",
            c[i].type());
  }
  std::string output = EllipsisLabels(ellipsis_axes);
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) output += label;
  }
  if (arrow != std::string::npos) output = Expanded(equation.substr(arrow + 2), ellipsis_axes);

  Labelled result;
  for (size_t i = 0; i < terms.size(); ++i) {
    all.erase(0, terms[i].size());
    const std::string later = output + all;
    const Labelled term = Simplified({c[i], terms[i]}, later + result.labels);
    result = i == 0 ? term : Contract(Simplified(result, later + term.labels), term, later);
  }
  Require(std::ranges::is_permutation(output, result.labels), "the output of \"", equation,
          "\" has a label twice, or one that no input has");
  return result.Arranged(output);
}

constexpr Lowering kLowerings[] = {
    {"MatMul", [](const Call& c) -> Results { return MatMul(c[0], c[1]); }},
    {"Gemm", Gemm},
    {"Einsum", Einsum},
};

}  // namespace

std::span<const Lowering> LinearLowerings() { return kLowerings; }

}  // namespace quern::ops
