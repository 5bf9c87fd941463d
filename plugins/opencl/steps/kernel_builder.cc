#include "plugins/opencl/steps/kernel_builder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "plugins/opencl/steps/expression_source.h"

namespace quern::opencl {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::Substitute;

struct Digit {
  Divisor extent;
  Int stride;
};

// The axes that make up a row's number, innermost first, merged where they lie evenly.
std::vector<Digit> RowDigits(const Tensor& tensor, int64_t unit) {
  std::vector<Digit> digits;
  for (int axis = static_cast<int>(tensor.shape.size()) - 2; axis >= 0; --axis) {
    const Extent extent = tensor.shape[axis];
    if (extent == 1) continue;
    const Extent stride = tensor.strides[axis] / unit;
    if (!digits.empty() && stride == digits.back().stride.value * digits.back().extent.value) {
      digits.back().extent = Divisor(digits.back().extent.value * extent);
    } else {
      digits.push_back({Divisor(extent), stride});
    }
  }
  return digits;
}

std::string Wide(std::string_view name, int width) {
  return width == 1 ? std::string(name) : StrCat(name, width);
}

// As kernels/halves.cl has it.
std::string HalfName(Type type, int width) {
  return Wide(type == Type::kFloat16 ? "half" : "bfloat", width);
}

// The type of `width` elements in memory.
std::string StoredName(Type type, int width) {
  if (type == Type::kBits) return "uchar";
  if (IsHalf(type) && width > 1) return Wide("uint", width / 2);
  return Wide(ScalarName(type), width);
}

std::string Decode(Type stored, Type scalar, int width, std::string_view value) {
  if (stored == scalar) return std::string(value);
  if (stored == Type::kBits) return StrCat("from_bits(", value, ")");
  if (IsHalf(stored)) return StrCat("from_", HalfName(stored, width), "(", value, ")");
  return StrCat("convert_", Wide(ScalarName(scalar), width), "(", value, ")");
}

// If `scalar` is a float and `stored` an integer, the type that one of the casts in base.cl gives.
std::optional<Type> CastThrough(Type scalar, Type stored) {
  if (!IsFloat(scalar) || IsFloat(stored) || stored == Type::kBool || stored == Type::kBits) {
    return std::nullopt;
  }
  return ElementSize(stored) == 8 ? stored : Type::kInt32;
}

std::string Encode(const Tensor& tensor, Type scalar, int width, std::string_view value) {
  if (tensor.type == scalar) return std::string(value);
  if (IsHalf(tensor.type)) {
    return Substitute("to_$0($1, $2)", HalfName(tensor.type, width), value, tensor.narrowed);
  }
  return StrCat("convert_", Wide(ScalarName(tensor.type), width), "(", value, ")");
}

Storing StoringOf(const Epilogue& epilogue) {
  const Function last = epilogue.terms.back().function;
  const Type type = epilogue.output.type;
  if ((last == Function::kQuantizeInt8 && type == Type::kInt8) ||
      (last == Function::kQuantizeUint8 && type == Type::kUint8)) {
    return Storing::kQuantizes;
  }
  return epilogue.output.narrowed ? Storing::kNarrows : Storing::kKeeps;
}

// Each layer of a quantised network has scales and zero points of its own. As literals, they would
// give each a program of its own.
bool TakesNumbersAsArguments(const Epilogue& epilogue) {
  return std::ranges::any_of(epilogue.terms, IsQuantization, &Term::function) ||
         std::ranges::any_of(epilogue.operands, IsByte, &Tensor::type);
}

}  // namespace

Axis::Axis(const VaryingWindowAxis& axis)
    : output(axis.output),
      taps(axis.kernel),
      input(axis.input),
      stride(axis.stride),
      dilation(axis.dilation),
      pad_begin(axis.pad_begin),
      pad_end(axis.pad_end) {}

Grid::Grid(Extent row_count, Extent columns, int width, int interleave_shift)
    : vectors(DivideUp(columns, width)), rows(row_count), interleave(interleave_shift) {}

Argument WindowArgument(const Target& target, const VaryingWindow& window) {
  ByValue axes = Bytes(std::array{Axis(window.depth), Axis(window.height), Axis(window.width)});
  if (!target.capabilities.small_arguments) return axes;
  return Reads{ArgumentStorage(axes)};
}

const char* ScalarName(Type type) {
  switch (type) {
    case Type::kFloat32:
      return "float";
    case Type::kInt8:
      return "char";
    case Type::kInt16:
      return "short";
    case Type::kInt32:
      return "int";
    case Type::kInt64:
      return "long";
    default:
      constexpr const char* kBySize[] = {"uchar", "ushort", "uint", "ulong"};
      return kBySize[std::countr_zero(ElementSize(type))];
  }
}

int WidthFor(const Tensor& tensor) {
  if (tensor.type == Type::kBits) return 8;
  if (Divides(8, tensor.columns()) && ElementSize(tensor.type) <= 2) return 8;
  return Divides(4, tensor.columns()) ? 4 : 1;
}

int GroupSize(const Target& target) {
  const Capabilities& device = target.capabilities;
  const size_t most = std::min(device.max_work_group_size, device.max_work_item_sizes[0]);
  return static_cast<int>(std::min<size_t>(std::bit_floor(most), device.gpu ? 128 : 32));
}

KernelBuilder::KernelBuilder(const Target& target, std::string file, int width, Type scalar)
    : target_(target), width_(width), scalar_(scalar), spec_{.file = std::move(file)} {
  const Capabilities& device = target.capabilities;
  spec_.options.Add("-w");  // Some compilers count their warnings on standard error.
  Define("WIDTH", width);
  Define("SCALAR", ScalarName(scalar));
  Define("SMALL_ARGUMENTS", device.small_arguments);
  Define("PTX", device.matrix_instructions && device.ptx_architecture > 0);
}

void KernelBuilder::Define(const std::string& name, const std::string& value) {
  spec_.options.Define(name, value);
}

void KernelBuilder::DefineElements(Type type) {
  Define("ELEMENT_BITS", type != Type::kUint8 ? static_cast<int64_t>(8 * ElementSize(type)) : 1);
  Define("BFLOATS", type == Type::kBfloat16);
  if (type == Type::kInt8 && target_.capabilities.integer_dot_product) {
    Define("DOT_PRODUCT", 1);
    UseDevicesLanguage();
  }
  if (type == Type::kInt8 && target_.capabilities.arm_dot_product) Define("ARM_DOT_PRODUCT", 1);
}

void KernelBuilder::UseSubgroups() {
  if (target_.capabilities.subgroups) UseDevicesLanguage();
}

// Compilers declare an extension's functions only from version 2 on.
void KernelBuilder::UseDevicesLanguage() {
  const int version = target_.capabilities.major_version;
  if (version > 1) spec_.options.Add(StrCat("-cl-std=CL", version, ".0"));
}

void KernelBuilder::UseWarpgroups(int registers) {
  Define("WARPGROUPS", 1);
  spec_.sm_90a = target_.capabilities.ptx_architecture > 0;  // Or else stand-ins run.
  LimitRegisters(registers);
}

void KernelBuilder::LimitRegisters(int registers) {
  if (target_.capabilities.ptx_architecture == 0) return;
  spec_.options.Add(StrCat("-cl-nv-maxrregcount=", registers));
}

// Those by value, which are made of ints, go into one struct: each argument lengthens a launch.
std::string KernelBuilder::Parameter(std::string_view type, const std::string& name,
                                     Argument argument) {
  parameters_.push_back({StrCat(type, " ", name), name, std::move(argument)});
  return std::holds_alternative<ByValue>(parameters_.back().argument) ? "layouts." + name : name;
}

void KernelBuilder::Function(std::string_view result, std::string_view name,
                             std::string_view declared, std::string_view passed, size_t first,
                             std::string_view body) {
  std::string declarations = ", Layouts layouts", names = ", layouts";
  for (size_t i = first; i < parameters_.size(); ++i) {
    if (std::holds_alternative<ByValue>(parameters_[i].argument)) continue;
    // Only the kernel says `restrict`: Oclgrind cannot run what inlining makes of it.
    StrAppend(&declarations, ", ",
              absl::StrReplaceAll(parameters_[i].declaration, {{" restrict", ""}}));
    StrAppend(&names, ", ", parameters_[i].name);
  }
  absl::SubstituteAndAppend(&spec_.splice,
                            "INLINE $0 $1_body($2$3) {\n$4}\n#define $1($5) $1_body($5$6)\n\n",
                            result, name, declared, declarations, body, passed, names);
}

void KernelBuilder::RowStarts(std::string_view name, const Tensor& tensor, int64_t unit) {
  const size_t first = parameters_.size();
  const std::vector<Digit> digits = RowDigits(tensor, unit);
  std::string body = StrCat(
      "  int at = ", Parameter("int", StrCat(name, "_offset"), Int(tensor.offset / unit)), ";\n");
  for (size_t i = 0; i + 1 < digits.size(); ++i) {
    const std::string digit = Parameter("Digit", StrCat(name, "_digit", i), Bytes(digits[i]));
    absl::SubstituteAndAppend(&body, "  at += take_digit(&row, $0.extent) * $0.stride;\n", digit);
  }
  if (!digits.empty() && digits.back().stride.value != 0) {
    const std::string pitch = Parameter("int", StrCat(name, "_pitch"), digits.back().stride);
    StrAppend(&body, "  at += row * ", pitch, ";\n");
  }
  Function("int", name, "int row", "row", first, StrCat(body, "  return at;\n"));
}

// For rows that are not aligned: a format for where lane $0 lies from the row's start.
std::string KernelBuilder::ColumnPlace(std::string_view name, const Tensor& tensor) {
  const std::string last = Parameter("int", StrCat(name, "_last"), Int(tensor.columns() - 1));
  const std::string step = Parameter("int", StrCat(name, "_step"), Int(tensor.column_stride()));
  return StrCat("min(column + $0, ", last, ") * ", step);
}

void KernelBuilder::Read(std::string_view name, const Tensor& tensor, int width) {
  const size_t first = parameters_.size();
  const bool whole = tensor.type == Type::kBits || tensor.IsAligned(width);
  const int unit = whole ? width : 1;
  RowStarts(StrCat(name, "_row"), tensor, unit);
  const std::string data =
      Parameter(StrCat("global const ", StoredName(tensor.type, unit), "* restrict"),
                StrCat(name, "_data"), Reads{tensor.storage});
  const auto load = [&](std::string_view place) {
    const std::string value = StrCat(data, "[at + ", place, "]");
    return IsByte(tensor.type) && scalar_ == Type::kFloat32 && unit == width_
               ? StrCat("from_", ScalarName(tensor.type), "s(", value, ")")
               : Decode(tensor.type, scalar_, unit, value);
  };

  std::string lanes;
  if (whole) {
    lanes = load(StrCat("(int)((uint)column / ", width, ")"));
  } else if (tensor.column_stride() == 0) {
    lanes = load("0");
  } else {
    const std::string place = ColumnPlace(name, tensor);
    for (int lane = 0; lane < width; ++lane) {
      StrAppend(&lanes, lane == 0 ? "" : ",\n      ", load(Substitute(place, lane)));
    }
  }
  const std::string type = Wide(ScalarName(scalar_), width);
  Function(type, name, "int row, int column", "row, column", first,
           Substitute("  const int at = $0_row(row);\n  return ($1)($2);\n", name, type, lanes));
}

void KernelBuilder::Write(std::string_view prefix, const Tensor& tensor, bool quantizes) {
  const std::string output = StrCat(prefix, "output");
  const size_t first = parameters_.size();
  const bool whole = tensor.type == Type::kBits || tensor.IsAligned(width_);
  const int unit = whole ? width_ : 1;
  RowStarts(output + "_row", tensor, unit);
  Parameter(StrCat("global ", StoredName(tensor.type, unit), "* restrict"), output,
            Writes{tensor.storage});

  std::string body = StrCat("  const int at = ", output, "_row(row);\n"), name = "value";
  Type scalar = scalar_;
  if (quantizes) {
    scalar = tensor.type;
    name = "bytes";
    absl::SubstituteAndAppend(&body, "  const WIDE($0) bytes = to_$0s(value);\n",
                              ScalarName(scalar));
  } else if (const std::optional<Type> integer = CastThrough(scalar_, tensor.type)) {
    scalar = *integer;
    name = "integer";
    Define("WIDE_INTEGERS", ElementSize(scalar) == 8);
    absl::SubstituteAndAppend(&body, "  const WIDE($0) integer = to_$0(value);\n",
                              ScalarName(scalar));
  }
  if (whole) {
    const std::string value =
        tensor.type == Type::kBits
            ? StrCat("to_bits(value, ", Parameter("int", output + "_bits", Int(tensor.columns())),
                     " - column)")
            : Encode(tensor, scalar, unit, name);
    StrAppend(&body, "  ", output, "[at + (int)((uint)column / WIDTH)] = ", value, ";\n");
  } else {
    const std::string place = ColumnPlace(output, tensor);
    for (int lane = 0; lane < width_; ++lane) {
      absl::SubstituteAndAppend(
          &body, "  if (column + $0 <= layouts.$3_last) $3[at + $1] = $2;\n", lane,
          Substitute(place, lane),
          Encode(tensor, scalar, 1, width_ == 1 ? name : StrCat(name, ".s", lane)), output);
    }
  }
  Function("void", StrCat(prefix, "store"), "Vector value, int row, int column",
           "value, row, column", first, body);
}

void KernelBuilder::Expression(std::string_view name, const Epilogue& epilogue) {
  const size_t first = parameters_.size();
  for (size_t i = 0; i < epilogue.operands.size(); ++i) {
    Input(StrCat(name, "_operand", i), epilogue.operands[i]);
  }
  const bool as_arguments = TakesNumbersAsArguments(epilogue);
  std::vector<std::string> leaves;
  for (const Term& term : epilogue.terms) {
    std::string& leaf = leaves.emplace_back();
    if (term.function == Function::kOperand) {
      leaf = StrCat(name, "_operand", term.operand, "(row, column)");
    } else if (term.function == Function::kLiteral && term.literal != 0 && as_arguments) {
      leaf = Parameter("float", StrCat(name, "_number", leaves.size()), Float(term.literal));
    }
  }
  Function("Vector", name, "Vector result, int row, int column", "result, row, column", first,
           ExpressionSource(epilogue.terms, leaves, target_.capabilities, StoringOf(epilogue)));
}

void KernelBuilder::Output(const Epilogue& epilogue, std::string_view prefix) {
  Expression(StrCat(prefix, "finish"), epilogue);
  Write(prefix, epilogue.output, StoringOf(epilogue) == Storing::kQuantizes);
}

Launch KernelBuilder::Finish(std::string entry, std::vector<Argument> arguments, Extent items,
                             int group) const {
  Launch launch = {.kernel = spec_,
                   .arguments = std::move(arguments),
                   .global = {items, 1, 1},
                   .local = {static_cast<size_t>(group > 0 ? group : GroupSize(target_)), 1, 1}};
  launch.kernel.entry = std::move(entry);
  std::string fields, pointers;
  ByValue layouts;
  for (const TensorParameter& parameter : parameters_) {
    if (const auto* field = std::get_if<ByValue>(&parameter.argument)) {
      StrAppend(&fields, "  ", parameter.declaration, ";\n");
      layouts.Append(*field);
    } else {
      StrAppend(&pointers, "  ", parameter.declaration, ", \\\n");
      launch.arguments.push_back(parameter.argument);
    }
  }
  if (fields.empty()) return launch;
  launch.arguments.emplace_back(std::move(layouts));
  launch.kernel.splice = StrCat("typedef struct {\n", fields, "} Layouts;\n\n#define TENSORS \\\n",
                                pointers, "  Layouts layouts\n\n", spec_.splice);
  return launch;
}

}  // namespace quern::opencl
