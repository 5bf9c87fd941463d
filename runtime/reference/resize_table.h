// Which inputs make each output of Resize along one axis, and with what weights.

#ifndef QUERN_RUNTIME_REFERENCE_RESIZE_TABLE_H_
#define QUERN_RUNTIME_REFERENCE_RESIZE_TABLE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/ir/graph.h"

namespace quern::ops {

// The kernel that makes the table where extents vary: () -> weights [OUT, TAPS] and their int32
// indices, with the attributes of ResizeFilter, the extent `input`, and a `scale` unless that is
// OUT over it.
inline constexpr char kResizeTableOp[] = "ResizeTable";

struct ResizedAxis {
  int64_t input, output;
  double scale;
  double roi_begin = 0, roi_end = 1;
};

struct ResizeTable {
  std::vector<double> indices, weights;  // [output, tap]
};

class ResizeFilter {
 public:
  // From Resize's own, which it checks.
  explicit ResizeFilter(const Attributes& attributes);

  bool is_nearest() const { return mode_ == "nearest"; }
  const std::string& coordinates() const { return coordinates_; }

  // Whether output i + k lies one input further than output i, under a whole scale k.
  bool IsPeriodic() const;

  // Where output `i` lies in the input.
  double SourceOf(const ResizedAxis& axis, double i) const;

  int64_t TapsFor(double scale) const;
  ResizeTable TableFor(const ResizedAxis& axis) const;

  // The table's row for output `i`.
  void FillRow(const ResizedAxis& axis, int64_t i, std::span<double> indices,
               std::span<double> weights) const;

 private:
  double NearestTo(const ResizedAxis& axis, double source) const;
  double Narrowing(double scale) const;

  std::string mode_, coordinates_, rounding_;
  bool antialiases_, excludes_outside_;
  double cubic_coefficient_;
};

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_RESIZE_TABLE_H_
