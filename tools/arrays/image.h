// PNG and JPEG pictures as a network's input.

#ifndef QUERN_TOOLS_ARRAYS_IMAGE_H_
#define QUERN_TOOLS_ARRAYS_IMAGE_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tools/arrays/array.h"

namespace quern::tools {

// An element is (pixel - mean) / deviation, for pixels from 0 to `white`.
struct PixelScaling {
  std::vector<double> mean;       // None, one, or one for each of the input's channels.
  std::vector<double> deviation;  // Likewise.
  std::optional<double> white;    // By default 1, 255 or 65535, to suit the type and the means.
  bool bgr = false;

  bool operator==(const PixelScaling&) const = default;
};

bool IsImage(std::string_view file);

// Decodes a picture, turns it upright, and stretches it to `shape`: [N,] C, H, W or [N,] H, W, C or
// [N,] H, W. An extent of -1 is the picture's own. Each item of a batch gets the same picture.
Array ImageToArray(std::string_view file, int32_t type, std::span<const int64_t> shape,
                   const PixelScaling& scaling);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_IMAGE_H_
