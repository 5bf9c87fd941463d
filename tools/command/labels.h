#ifndef QUERN_TOOLS_COMMAND_LABELS_H_
#define QUERN_TOOLS_COMMAND_LABELS_H_

#include <string>
#include <vector>

namespace quern::tools {

// One class to a line, in UTF-8, or in UTF-16 with a byte-order mark. Blank lines at the end are
// not classes.
std::vector<std::string> ReadLabels(const std::string& path);

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_LABELS_H_
