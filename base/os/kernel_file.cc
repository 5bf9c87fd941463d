#include "base/os/kernel_file.h"

#include <cstdio>
#include <memory>

namespace quern::os {

std::string ReadKernelFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string text;
  for (int byte = 0; file && (byte = std::fgetc(file.get())) != EOF;)
    text += static_cast<char>(byte);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace quern::os
