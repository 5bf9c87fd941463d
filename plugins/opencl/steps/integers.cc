// Whole numbers that follow from extents.

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {
namespace {

Launch CountUpwards(const Layer& layer, const Field& first, Extent count, int64_t place) {
  const Type scalar = first.form == Field::Form::kLong ? Type::kInt64 : Type::kInt32;
  KernelBuilder kernel(layer.target, "iota.cl", /*width=*/1, scalar);
  kernel.Output(layer.epilogue);
  return kernel.Finish("count_upwards",
                       {first, Int(count), Int(place), Divisor(layer.epilogue.output.columns())},
                       count);
}

}  // namespace

Lowering LowerIota(const Layer& layer) {
  return OneWay("iota", {CountUpwards(layer, Int(0), Product(layer.epilogue.output.shape), 0)});
}

Lowering LowerLiteral(const Layer& layer) {
  Launches launches;
  for (const Extent value : layer.anchor->attributes.ExtentsOf("values")) {
    launches.push_back(CountUpwards(layer, Long(value), 1, std::ssize(launches)));
  }
  return OneWay("literal", std::move(launches));
}

}  // namespace quern::opencl
