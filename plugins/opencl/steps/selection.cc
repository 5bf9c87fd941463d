// Selections that begin by sorting: of boxes, and of distinct rows.

#include <algorithm>
#include <utility>
#include <vector>

#include "plugins/opencl/steps/fold.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/sort.h"

namespace quern::opencl {

Lowering LowerSelectBoxes(const Layer& layer) {
  const Target& target = layer.target;
  const Attributes& attributes = layer.anchor->attributes;
  const Tensor& scores = layer.inputs[1];
  const Extent lists = scores.rows(), boxes = scores.columns();
  const Extent limit = std::clamp<Extent>(attributes.ExtentOf("limit"), 0, boxes);
  const Divisor classes(scores.shape[1]);
  const Order order = {.numbers = Type::kFloat32, .descending = true};
  Launches launches;
  const Sorted sorted = Sort(target, scores.storage, {lists, boxes, 1}, order, boxes, launches);

  const bool has_floor = layer.anchor->input(3) != kNoValue;
  const int items = target.capabilities.gpu ? GroupSize(target) : 1;
  KernelBuilder kernel(target, "boxes.cl", /*width=*/1);
  order.Define(kernel);
  kernel.Define("ITEMS", items);
  kernel.Define("HAS_FLOOR", has_floor);

  const Tensor kept_boxes = Tensor::Temporary(Type::kFloat32, {lists, limit, 4});
  const Tensor kept_places = Tensor::Temporary(Type::kInt32, {lists, limit});
  const Tensor counts = Tensor::Temporary(Type::kInt32, {lists});
  std::vector<Argument> arguments = {classes,
                                     Int(boxes),
                                     Int(limit),
                                     Reads{layer.inputs[0].storage},
                                     Reads{sorted.keys},
                                     Reads{sorted.places},
                                     Reads{layer.inputs[2].storage}};
  if (has_floor) arguments.emplace_back(Reads{layer.inputs[3].storage});
  for (const Tensor* written : {&kept_boxes, &kept_places, &counts}) {
    arguments.emplace_back(Writes{written->storage});
  }
  launches.push_back(kernel.Finish("suppress_boxes", std::move(arguments), lists * items, items));

  const StorageRef ends = RunningTotals(target, counts, launches);
  launches.push_back(
      kernel.Finish("list_boxes",
                    {classes, Int(lists), Divisor(limit), Int(attributes.Int("leaves_rest") == 0),
                     Reads{kept_places.storage}, Reads{ends}, Writes{layer.epilogue.output.storage},
                     Writes{layer.other_outputs[0]}},
                    lists * limit + 1));
  return OneWay("select_boxes", std::move(launches));
}

Lowering LowerDistinctRows(const Layer& layer) {
  const Tensor& x = layer.inputs[0];
  const Extent count = x.rows();
  Order order = {.numbers = x.type};
  if (x.columns() != 1) order.rows = x;
  Launches launches;
  const Sorted sorted = Sort(layer.target, x.storage, {1, count, 1}, order, count, launches);

  KernelBuilder kernel(layer.target, "distinct.cl", /*width=*/1);
  order.Define(kernel);
  kernel.Define("SORTED", layer.anchor->attributes.Int("sorted") != 0);
  const Tensor marks = Tensor::Temporary(Type::kInt32, {count});
  launches.push_back(kernel.Finish(
      "mark_firsts",
      order.WithRows({Int(count), Reads{sorted.keys}, Reads{sorted.places}, Writes{marks.storage}}),
      count));

  std::vector<Argument> arguments = order.WithRows(
      {Int(count), Reads{sorted.keys}, Reads{sorted.places},
       Reads{RunningTotals(layer.target, marks, launches)}, Writes{layer.epilogue.output.storage}});
  for (const StorageRef& output : layer.other_outputs) arguments.emplace_back(Writes{output});
  launches.push_back(kernel.Finish("list_distinct", std::move(arguments), count + 1));
  return OneWay("distinct_rows", std::move(launches));
}

}  // namespace quern::opencl
