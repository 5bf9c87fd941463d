// Random graphs of movements, and of the nodes that they sink through.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

class RandomGraph : public TestNetwork {
 public:
  RandomGraph(unsigned seed, const Shape& hints) : TestNetwork(seed, hints) {
    Extents extents = {Pick(1, 2), Pick(1, 4), 2 * Pick(1, 3), Pick(1, 6)};
    for (const Extent variable : variables()) extents[Pick(0, 3)] = variable * Pick(1, 2);
    values_.push_back(Input(extents));
    for (int64_t count = Pick(2, 14); count > 0; --count) {
      const ValueId x = Pick(0, 3) == 0 ? Any() : values_.back();
      const ValueId y = Pick(0, 1) == 0 ? Move(x) : Compute(x);
      if (Product(shape(y)).hint() < 2000 && !shape(y).empty()) values_.push_back(y);
    }
    Check({values_.back(), Any()}, 1e-4F);
  }

 private:
  ValueId Any() { return values_[Pick(0, std::ssize(values_) - 1)]; }

  // One that varies is counted from the end as often as from the beginning.
  Extent PickIndex(Extent extent) {
    if (!extent.varies()) return Pick(0, extent - 1);
    return Pick(0, 1) == 0 ? Extent(Pick(0, 1)) : extent - Pick(1, 2);
  }

  // The same count of elements, from the same factors that vary.
  Extents Regrouped(const Extents& extents) {
    Extents regrouped(Pick(1, 5), 1);
    const auto any_axis = [&]() -> Extent& {
      return regrouped[Pick(0, std::ssize(regrouped) - 1)];
    };
    int64_t rest = 1;
    for (const Extent extent : extents) {
      const int64_t constant = PolynomialOf(extent).Content();
      rest *= constant;
      any_axis() *= extent / constant;
    }
    for (Extent& extent : regrouped) {
      const int64_t part = std::gcd(rest, Pick(1, 12));
      extent *= part;
      rest /= part;
    }
    any_axis() *= rest;
    return regrouped;
  }

  ValueId Move(ValueId x) {
    Extents extents = shape(x);
    const int64_t rank = std::ssize(extents), axis = Pick(0, rank - 1);
    const Extent extent = extents[axis];
    switch (Pick(0, 5)) {
      case 0:
        return Slice(x, axis, PickIndex(extent), extent, Pick(1, 2));
      case 1:
        return Slice(x, axis, PickIndex(extent), -extent - 1, -Pick(1, 2));
      case 2:
        std::ranges::replace(extents, 1, extent.varies() ? extent : Extent(Pick(1, 3)));
        return Product(extents).hint() < 2000 ? Op("Expand", {x, Ints(extents)}) : x;
      case 3:
        return Reshape(x, Regrouped(extents));
      default: {
        Shape order(rank);
        std::iota(order.begin(), order.end(), 0);
        for (int64_t i = 1; i < rank; ++i) std::swap(order[i], order[Pick(0, i)]);
        return Transpose(x, order);
      }
    }
  }

  // An earlier value of that shape if there is one; else a new one.
  ValueId Like(const Extents& extents) {
    for (int tries = 0; tries < 4; ++tries) {
      if (const ValueId other = Any(); shape(other) == extents) return other;
    }
    if (Pick(0, 1) == 0) return Input(extents);
    Extents still = extents;
    std::ranges::replace_if(still, &Extent::varies, 1);
    return Op("Expand", {Constant(still), Ints(extents)});
  }

  ValueId Indices(Extent extent, bool is_matrix) {
    if (extent.varies() && Pick(0, 1) == 0) {
      return Op("Sub",
                {Ints({extent - Pick(1, 2)}), Op("Range", {Ints({0}), Ints({extent}), Ints({1})})});
    }
    const int64_t least = extent.varies() ? 2 : extent.hint();
    const ValueId indices = Ints({Pick(-least, least - 1), 0, Pick(0, least - 1), 0});
    return is_matrix ? Reshape(indices, {2, 2}) : indices;
  }

  ValueId Compute(ValueId x) {
    Extents extents = shape(x);
    const int64_t rank = std::ssize(extents), axis = Pick(0, rank - 1);
    switch (Pick(0, 9)) {
      case 0:
        return Op("Concat", {x, Like(extents)}, {{"axis", axis}});
      case 1:
        return Op("ReduceMax", {x, Ints(axis > 0 ? Shape{Pick(0, axis - 1), axis} : Shape{0})});
      case 2:
        return Op("Softmax", {x}, {{"axis", axis}});
      case 3:
        return Op("Gather", {x, Indices(extents[axis], rank < 5)}, {{"axis", axis}});
      case 4:
        extents.resize(2 * rank);
        for (Extent& pad : extents) pad = Pick(0, 3) / 3;
        return Op("Pad", {x, Ints(extents)});
      case 5:
        if ((rank == 3 || rank == 4) && !extents[1].varies()) return Conv(x, Pick(1, 4));
        return extents.back().varies() ? x : Dense(x, Pick(1, 4));
      case 6:
        return rank > 1 ? Op("MatMul", {Like({2, extents[rank - 2]}), x}) : Op("Abs", {x});
      default:
        for (Extent& part : extents) part = Pick(0, 2) == 0 ? Extent(1) : part;
        return Op(Pick(0, 1) == 0 ? "Sub" : "Mul", {Like(extents), x});
    }
  }

  std::vector<ValueId> values_;
};

TEST(RandomGraphs, GiveWhatTheyGaveBefore) {
  for (unsigned seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph graph(seed, {});
  }
}

// The hints are so small that they often equal or divide the other extents.
TEST(RandomGraphs, GiveWhatTheyGaveBeforeAtOtherExtents) {
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph graph(seed, {2 + seed % 3, 2 + seed / 3 % 3});
  }
}

}  // namespace
}  // namespace quern::passes
