#include "plugins/opencl/steps/movement.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

bool IsBits(const Tensor& tensor) { return tensor.type == Type::kBits; }

// Makes the rows as long as the strides allow.
Epilogue MergeColumns(Epilogue map) {
  for (Extents shape = map.output.shape; shape.size() > 1;) {
    shape[shape.size() - 2] *= shape.back();
    shape.pop_back();
    std::optional<Epilogue> merged = map.Reshaped(shape);
    if (!merged) break;
    map = *std::move(merged);
  }
  return map;
}

// Whether neighbours in memory are in different rows.
bool IsTransposed(const Tensor& tensor) {
  for (int axis = static_cast<int>(tensor.shape.size()) - 2; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) continue;
    return tensor.strides[axis] == 1 && tensor.shape[axis].hint() >= 8 &&
           tensor.column_stride().hint() > 1;
  }
  return false;
}

Launch Map(const Target& target, Epilogue map) {
  const bool copies = map.terms.size() == 1 && map.operands.size() == 1;
  const Type scalar = copies ? Carrier(map.operands[0], map.output) : Type::kFloat32;
  const bool bits = IsBits(map.output) || std::ranges::any_of(map.operands, IsBits);
  if (!bits) map = MergeColumns(std::move(map));

  int width = bits ? 8 : WidthFor(map.output);
  // A CPU spends most of such a kernel on finding its places, so it gains by any run of columns.
  if (width == 1 && map.output.columns().varies() && !target.capabilities.gpu) width = 4;
  const bool transposes =
      IsTransposed(map.output) || std::ranges::any_of(map.operands, IsTransposed);
  const int interleave = transposes ? (width > 1 ? 4 : 2) : 0;
  const Grid grid(map.output.rows(), map.output.columns(), width, interleave);
  KernelBuilder kernel(target, "map.cl", width, scalar);
  kernel.Output(map);
  return kernel.Finish("map_elements", {Bytes(grid)}, grid.items());
}

}  // namespace

Type Carrier(Tensor& from, Tensor& to) {
  if (from.type == Type::kBits && to.type == Type::kBits) {
    from = from.BitsAsBytes();
    to = to.BitsAsBytes();
  }
  if (from.type == to.type) {
    constexpr Type kBySize[] = {Type::kUint8, Type::kUint16, Type::kUint32, Type::kUint64};
    return from.type = to.type = kBySize[std::countr_zero(ElementSize(to.type))];
  }
  return IsFloat(from.type) || IsFloat(to.type) || from.type == Type::kBits ? Type::kFloat32
                                                                            : to.type;
}

Launch Copy(const Target& target, const Tensor& from, const Tensor& to) {
  return Map(target, Epilogue::Plain(to).AppliedTo(from));
}

Launch Unfold(const Target& target, const Tensor& from, const VaryingWindowAxis& width,
              const Tensor& to) {
  Tensor source = from, destination = to;
  const Type scalar = Carrier(source, destination);
  const Grid grid(to.rows(), to.columns(), WidthFor(to));
  KernelBuilder kernel(target, "unfold.cl", WidthFor(to), scalar);
  kernel.ScalarInput("x", source);
  kernel.Output(Epilogue::Plain(destination));
  return kernel.Finish("unfold_rows",
                       {Bytes(grid), Bytes(Axis(width)), Bytes(Divisor(from.columns()))},
                       grid.items());
}

StorageRef IndexFault(const Node& node, const Extents& extents) {
  const std::string bound = extents.size() == 1 && !extents.varies()
                                ? absl::StrCat(" for an axis of ", extents[0].hint(), " elements")
                                : "";
  return FaultStorage(
      Error(QUERN_OUT_OF_RANGE, NodeText(node.op, node.name), ": an index is out of range", bound));
}

Lowering LowerMap(const Layer& layer) {
  if (layer.anchor == nullptr) return OneWay("elementwise", {Map(layer.target, layer.epilogue)});
  Tensor x = layer.inputs[0];
  const std::string& op = layer.anchor->op;
  if (op == QUERN_OP_RESHAPE) {
    x = Tensor::Dense(x.storage, x.type, layer.epilogue.output.shape);
    if (!IsBits(x)) x.offset = layer.inputs[0].offset;
  }
  if (op == QUERN_OP_BIT_CAST) x.type = layer.epilogue.output.type;
  return OneWay(op == QUERN_OP_BINARIZE ? "binarize" : "copy",
                {Map(layer.target, layer.epilogue.AppliedTo(x))});
}

Lowering LowerConcat(const Layer& layer) {
  const int axis = static_cast<int>(layer.anchor->attributes.Int("axis"));
  Launches launches;
  Extent begin = 0;
  for (const Tensor& input : layer.inputs) {
    const Extent extent = input.shape[axis];
    const Tensor slot =
        layer.epilogue.output.Slice(axis, std::exchange(begin, begin + extent), extent);
    const bool in_place = input.storage == slot.storage && input.offset == slot.offset;
    if (extent != 0 && !in_place) launches.push_back(Copy(layer.target, input, slot));
  }
  return OneWay("concat", std::move(launches));
}

Lowering LowerUpdateSlice(const Layer& layer) {
  const Tensor &x = layer.inputs[0], &update = layer.inputs[1], &output = layer.epilogue.output;
  Launch whole = Copy(layer.target, x, output);
  whole.is_plain_copy = x.storage->kind == Storage::Kind::kInput &&
                        output.storage->kind == Storage::Kind::kOutput &&
                        x.strides == output.strides && x.offset == output.offset;
  if (update.storage == output.storage) return OneWay("update_slice", {std::move(whole)});
  const int axis = static_cast<int>(layer.anchor->attributes.Int("axis"));
  const Tensor part =
      output.Slice(axis, layer.anchor->attributes.ExtentOf("start"), update.shape[axis]);
  return OneWay("update_slice", {std::move(whole), Copy(layer.target, update, part)});
}

Lowering LowerPad(const Layer& layer) {
  const Tensor& x = layer.inputs[0];
  const Tensor& output = layer.epilogue.output;
  const Tensor filler = layer.inputs[1].Reshaped(Shape(x.shape.size(), 1))->Broadcast(output.shape);
  Launches launches = {Copy(layer.target, filler, output)};
  if (Product(x.shape) != 0) {
    const Extents pads = layer.anchor->attributes.ExtentsOf("pads");
    Tensor interior = output;
    for (int axis = 0; axis < std::ssize(x.shape); ++axis) {
      interior = interior.Slice(axis, pads[axis], x.shape[axis]);
    }
    launches.push_back(Copy(layer.target, x, interior));
  }
  return OneWay("pad", std::move(launches));
}

Lowering LowerLookup(const Layer& layer) {
  const bool resample = layer.anchor->op == QUERN_OP_RESAMPLE;
  const bool along = layer.anchor->op == QUERN_OP_GATHER_ELEMENTS;
  const Tensor& indices = layer.inputs[1];
  const int64_t axis = layer.anchor->attributes.Int("axis");
  const ExtentSplit split = SplitAt(layer.inputs[0].shape, axis, axis + 1);
  const Extent positions = resample ? indices.shape[0]
                           : along  ? indices.shape[axis]
                                    : Product(indices.shape);

  Tensor x = layer.inputs[0].Flat();
  Epilogue epilogue = layer.epilogue;
  const bool copies = !resample && epilogue.terms.size() == 1;
  const Type scalar = copies ? Carrier(x, epilogue.output) : Type::kFloat32;
  const int width =
      !along && Divides(4, split.inner) && Divides(4, epilogue.output.columns()) ? 4 : 1;

  KernelBuilder kernel(layer.target, "lookup.cl", width, scalar);
  kernel.Define("RESAMPLE", resample);
  kernel.Define("ALONG", along);
  if (resample) kernel.Define("LONG_SUM", indices.shape[1] > kLongestSerialSum);
  kernel.Define("INDEX", ScalarName(indices.type));
  kernel.Input("x", x);
  kernel.Output(epilogue);

  const Extent count = Product(epilogue.output.shape);
  std::vector<Argument> arguments = {Int(count),
                                     Bytes(Divisor(split.inner)),
                                     Bytes(Divisor(positions)),
                                     Int(split.extent),
                                     Bytes(Divisor(epilogue.output.columns())),
                                     Reads{indices.storage}};
  if (resample) {
    arguments.emplace_back(Int(indices.shape[1]));
    arguments.emplace_back(Reads{layer.inputs[2].storage});
  } else {
    arguments.emplace_back(Writes{IndexFault(*layer.anchor, {split.extent})});
  }
  return OneWay(resample ? "resample" : "gather",
                {kernel.Finish("look_up", std::move(arguments), count / width)});
}

}  // namespace quern::opencl
