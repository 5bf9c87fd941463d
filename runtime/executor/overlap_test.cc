#include "runtime/executor/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

namespace quern {
namespace {

// Each byte of each element, counted from the lowest.
std::vector<int64_t> BytesOf(const TensorLayout& layout) {
  const Shape& shape = layout.type.shape;
  const Shape strides = layout.strides.empty() ? DenseStrides(shape) : layout.strides;
  const int64_t size = ElementSize(layout.type.element);
  std::vector<int64_t> bytes;
  for (int64_t index = 0; index < layout.type.count(); ++index) {
    int64_t offset = layout.Origin(), rest = index;
    for (size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      offset += rest % shape[axis] * strides[axis];
    }
    for (int64_t byte = 0; byte < size; ++byte) bytes.push_back(offset * size + byte);
  }
  return bytes;
}

TensorLayout RandomLayout(std::mt19937& random) {
  constexpr Type kTypes[] = {Type::kUint8, Type::kFloat16, Type::kFloat32};
  TensorLayout layout = {{kTypes[random() % 3], {}}, {}};
  const bool dense = random() % 8 == 0;
  for (int axes = 1 + random() % 4; axes > 0; --axes) {
    layout.type.shape.push_back(1 + random() % 3);
    if (!dense) layout.strides.push_back(static_cast<int64_t>(random() % 41) - 20);
  }
  return layout;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 10000; ++trial) {
    const TensorLayout a = RandomLayout(random), b = RandomLayout(random);
    const std::vector<int64_t> bytes = BytesOf(a);
    const std::set<int64_t> distinct(bytes.begin(), bytes.end());
    ASSERT_EQ(FindSelfOverlap(a), distinct.size() < bytes.size() ? Overlap::kYes : Overlap::kNo)
        << trial;

    const int64_t distance = static_cast<int64_t>(random() % 81) - 40;
    const bool meet = std::ranges::any_of(
        BytesOf(b), [&](int64_t byte) { return distinct.contains(byte + distance); });
    ASSERT_EQ(FindOverlap(a, b, distance), meet ? Overlap::kYes : Overlap::kNo) << trial;
  }
}

TEST(Overlap, SettlesSlicesOfHugeArraysWithinItsLimit) {
  constexpr int64_t kMany = int64_t{1} << 22, kPlane = 8 * kMany + 4;
  const TensorLayout colour = {{Type::kFloat32, {kMany, kMany, 3}}, {kPlane, 4, 1}};
  const TensorLayout alpha = {{Type::kFloat32, {kMany, kMany / 2}}, {-kPlane, 8}};
  EXPECT_EQ(FindSelfOverlap(colour), Overlap::kNo);
  EXPECT_EQ(FindOverlap(colour, alpha, 12), Overlap::kNo);
  EXPECT_EQ(FindOverlap(colour, alpha, 8), Overlap::kYes);
  EXPECT_EQ(FindOverlap(colour, colour, 16 * kMany), Overlap::kNo);  // Side by side.
}

TEST(Overlap, GivesUpOnAHardSubsetSum) {
  std::mt19937_64 random(1);
  TensorLayout a = {{Type::kUint8, Shape(QUERN_MAX_RANK, 2)}, {}}, b = a;
  for (int axis = 0; axis < 2 * QUERN_MAX_RANK; ++axis) {
    (axis % 2 == 0 ? a : b).strides.push_back((int64_t{1} << 43) + (random() >> 21));
  }
  EXPECT_EQ(FindOverlap(a, b, 1), Overlap::kUnknown);
}

}  // namespace
}  // namespace quern
