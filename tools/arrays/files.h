// Whole files. Errors name the path.

#ifndef QUERN_TOOLS_ARRAYS_FILES_H_
#define QUERN_TOOLS_ARRAYS_FILES_H_

#include <string>
#include <string_view>

namespace quern::tools {

// Reads a file or a pipe.
std::string ReadFile(const std::string& path);

// Makes the file's folder if need be. A failure leaves the old file whole.
void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_ARRAYS_FILES_H_
