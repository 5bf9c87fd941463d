// Assembles a launch: a kernel's build options, its arguments, and the generated code by which it
// reads and writes tensors. kernels/base.cl describes the kernel's side.
//
// The code depends on the kind of a tensor's layout alone. Extents, strides and offsets are passed
// as arguments, so that layers and image sizes share programs.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_KERNEL_BUILDER_H_
#define QUERN_PLUGINS_OPENCL_STEPS_KERNEL_BUILDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/ir/window.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"
#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

// The structs of kernels/base.cl.
struct Axis {
  explicit Axis(const VaryingWindowAxis& axis);

  Divisor output, taps;
  Int input, stride, dilation, pad_begin, pad_end;
};

struct Grid {
  Grid(Extent row_count, Extent columns, int width, int interleave_shift = 0);
  Extent items() const { return vectors.value * RoundUp(rows.value, 1 << interleave.value.hint()); }

  Divisor vectors;
  Int rows, interleave;
};

// One accumulator adds up so many equal terms to within 1e-5. A kernel with more is built with
// LONG_SUM, and uses kernels/cascade.cl.
inline constexpr int64_t kLongestSerialSum = 384;

// For a WINDOW_PARAMETER.
Argument WindowArgument(const Target& target, const VaryingWindow& window);

// What OpenCL C calls the storage of one element.
const char* ScalarName(Type type);

// How many columns a work-item takes at once, so that its accesses to `tensor` are 16 bytes at
// most.
int WidthFor(const Tensor& tensor);

// Work-items in a group, for kernels that work with any power of two.
int GroupSize(const Target& target);

class KernelBuilder {
 public:
  // It computes on Vectors of `width` elements of type `scalar`.
  KernelBuilder(const Target& target, std::string file, int width, Type scalar = Type::kFloat32);

  void Define(const std::string& name, int64_t value) { spec_.options.Define(name, value); }
  void Define(const std::string& name, const std::string& value);

  // Lets the kernel use kernels/warpgroup_instructions.cl, with so many registers for a work-item.
  void UseWarpgroups(int registers);

  // For each work-item, where the compiler is NVIDIA's.
  void LimitRegisters(int registers);

  // Asks for a version of the language that has cl_khr_subgroups, if the device does.
  void UseSubgroups();

  // Tells kernels/gemm_tile.cl what a chunk holds. uint8 stands for packed bits.
  void DefineElements(Type type);

  // Defines name(row, column), which gives a Vector or a single Scalar.
  void Input(std::string_view name, const Tensor& tensor) { Read(name, tensor, width_); }
  void ScalarInput(std::string_view name, const Tensor& tensor) { Read(name, tensor, 1); }

  // Defines name(row): where that row starts, in runs of `unit` elements.
  void RowStarts(std::string_view name, const Tensor& tensor, int64_t unit);

  // Defines name(result, row, column), which applies the epilogue's expression.
  void Expression(std::string_view name, const Epilogue& epilogue);

  // Defines finish and store, with `prefix` before those names.
  void Output(const Epilogue& epilogue, std::string_view prefix = "");

  // `arguments` are those before TENSORS.
  Launch Finish(std::string entry, std::vector<Argument> arguments, Extent items,
                int group = 0) const;

 private:
  void UseDevicesLanguage();

  // Adds a parameter to TENSORS, and returns its name.
  std::string Parameter(std::string_view type, const std::string& name, Argument argument);
  std::string ColumnPlace(std::string_view name, const Tensor& tensor);
  void Read(std::string_view name, const Tensor& tensor, int width);
  void Write(std::string_view prefix, const Tensor& tensor, bool quantizes);

  // Makes a function of `body`, and a macro that passes it the parameters from `first` on.
  void Function(std::string_view result, std::string_view name, std::string_view declared,
                std::string_view passed, size_t first, std::string_view body);

  struct TensorParameter {
    std::string declaration, name;
    Argument argument;
  };

  const Target& target_;
  int width_;
  Type scalar_;
  KernelSpec spec_;
  std::vector<TensorParameter> parameters_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_KERNEL_BUILDER_H_
