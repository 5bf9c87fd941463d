// Cameras store pixels as the sensor lay, and say in an Exif tag how that was.

#ifndef QUERN_TOOLS_ARRAYS_ORIENTATION_H_
#define QUERN_TOOLS_ARRAYS_ORIENTATION_H_

#include <string_view>

namespace quern::tools {

// From 1, which is upright, to 8. It is 1 if the tag is missing or damaged.
int JpegOrientation(std::string_view file);
int PngOrientation(std::string_view file);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_ORIENTATION_H_
