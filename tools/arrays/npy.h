// NumPy's .npy files.

#ifndef QUERN_TOOLS_ARRAYS_NPY_H_
#define QUERN_TOOLS_ARRAYS_NPY_H_

#include <string>
#include <string_view>

#include "tools/arrays/array.h"

namespace quern::tools {

bool IsNpy(std::string_view file);

// Reads versions 1 to 3, in either order of axes and of bytes.
Array ParseNpy(std::string_view file);

// NumPy has neither bfloat16 nor packed bits: they become float32, and int8 of +1 and -1.
std::string SerializeNpy(const Array& array);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_NPY_H_
