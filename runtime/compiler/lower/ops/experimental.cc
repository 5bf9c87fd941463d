// The experimental operators that ONNX dropped in version 1.5. Early converters, such as Core ML's,
// wrote them, and ONNX Runtime still runs them.

#include <vector>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

Results ImageScaler(const Call& c) {
  const Tensor y = Scaled(c[0], c.Float("scale", 1));
  const std::vector<float>& given = c.attributes.Floats("bias");
  if (given.empty()) return y;
  Require(std::ssize(given) == y.dim(1), "there are ", given.size(), " biases for ", y.dim(1),
          " channels");
  const std::vector<double> bias(given.begin(), given.end());
  return y + AlongAxis(Reals(c.emitter, y.element(), bias), 1, y.rank());
}

// `border` is left, top, right and bottom. `scale`, if it is there, is the height and width to
// keep.
Results Crop(const Call& c) {
  const Shape &border = c.Ints("border"), &size = c.Ints("scale");
  Require(border.size() == 4 && (size.empty() || size.size() == 2) && c[0].rank() == 4,
          "the border ", border, " and scale ", size, " do not fit ", c[0].type());
  Tensor y = c[0];
  for (const int axis : {2, 3}) {
    const int64_t start = CheckedCount("a border", border[3 - axis], 0);
    const int64_t room = y.dim(axis) - start;
    const int64_t count =
        size.empty() ? room - CheckedCount("a border", border[5 - axis], 0) : size[axis - 2];
    Require(count >= 0 && count <= room, "it crops more than there is of ", c[0].type());
    y = Slice(y, axis, start, count);
  }
  return y;
}

// alpha * op(beta * x)
Tensor ScaledAround(std::string_view op, const Call& c) {
  return Scaled(Op(op, {Scaled(c[0], c.Float("beta", 1))}), c.Float("alpha", 1));
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"Affine", [](C c) -> Results { return c[0] * c.Float("alpha", 1) + c.Float("beta"); }},
    {"Crop", Crop},
    {"DynamicSlice", [](C c) -> Results { return Op("Slice", c.inputs); }, Deciding(1, 2, 3, 4)},
    {"ImageScaler", ImageScaler},
    {"ParametricSoftplus", [](C c) -> Results { return ScaledAround("Softplus", c); }},
    {"Scale", [](C c) -> Results { return Scaled(c[0], c.Float("scale", 1)); }},
    {"ScaledTanh", [](C c) -> Results { return ScaledAround(QUERN_OP_TANH, c); }},
};

}  // namespace

std::span<const Lowering> ExperimentalLowerings() { return kLowerings; }

}  // namespace quern::ops
