// A small problem for each family of kernels, whose answer plain loops on the host work out.

#ifndef QUERN_PLUGINS_OPENCL_SELF_CHECK_KNOWN_ANSWERS_H_
#define QUERN_PLUGINS_OPENCL_SELF_CHECK_KNOWN_ANSWERS_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/ir/graph.h"

namespace quern::opencl {

// Problems side by side, each with one output, so that their programs build at once.
struct Problems {
  Graph graph;
  std::vector<std::vector<std::byte>> inputs;
  std::vector<std::vector<float>> answers;  // By output.
};

struct KernelFamily {
  std::string_view name;
  std::vector<std::string_view> implementations;  // How those of its steps begin.
  void (*add_problem)(Problems& problems);
};

std::span<const KernelFamily> KernelFamilies();

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_SELF_CHECK_KNOWN_ANSWERS_H_
