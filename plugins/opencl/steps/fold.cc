#include "plugins/opencl/steps/fold.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/sort.h"
#include "plugins/opencl/steps/teams.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// As in kernels/fold.cl.
struct Folds {
  Divisor inner, parts, columns;
  Int tasks, extent, part_length, terms, reverse, exclusive;
  Teams teams;
};

constexpr int64_t kStateBytes = 16;

// A member of a team is best off with so many elements. In a scan they are adjacent, and those of
// all members have to stay in the first cache.
constexpr int64_t kPiece = 8;

// One launch. It reads x unless it has `from`, and writes the result unless it has `to`.
struct Pass {
  ExtentSplit lines;
  int64_t parts = 1;
  bool scans = false, reverse = false, exclusive = false;
  StorageRef from = nullptr, carries = nullptr, to = nullptr;
};

class Folder {
 public:
  // `kind` is one of those in kernels/fold_states.cl.
  Folder(const Target& target, const char* kind, Type scalar, const Tensor& x, const Tensor& result)
      : target_(target),
        columns_(result.columns()),
        kernel_(target, "fold.cl", /*width=*/1, scalar) {
    kernel_.Define(kind, 1);
    kernel_.Define("FLOATS", IsFloat(scalar));
    kernel_.Define("ITEMS", ItemsForTeams(target));
    kernel_.Input("x", x.Flat());
    kernel_.Output(Epilogue::Plain(result));
  }

  KernelBuilder& kernel() { return kernel_; }

  // Does what `whole` would, in parts if that is faster.
  void AddLaunches(Pass whole, Launches& launches) const {
    const auto& [outer, extent, inner] = whole.lines;
    target_.GuardNearHint(outer * extent * inner, /*unit_work=*/8192);
    const auto add = [&](const Pass& pass) {
      launches.push_back(LaunchOf(pass, whole.lines.extent));
    };
    whole.parts = PartsFor(whole);
    if (whole.parts == 1) return add(whole);

    const ExtentSplit of_parts = {outer, whole.parts, inner};
    const Extent bytes = outer * whole.parts * inner * kStateBytes;
    const StorageRef states = TemporaryStorage(bytes);
    add({.lines = whole.lines, .parts = whole.parts, .reverse = whole.reverse, .to = states});
    if (!whole.scans) return add({.lines = of_parts, .from = states});
    whole.carries = TemporaryStorage(bytes);
    add({.lines = of_parts, .scans = true, .exclusive = true, .from = states, .to = whole.carries});
    add(whole);
  }

 private:
  Teams TeamsFor(const Pass& pass) const {
    const int64_t length = DivideUp(pass.lines.extent.hint(), pass.parts);
    return FormTeams(target_,
                     {pass.lines.outer.hint() * pass.parts, length, pass.lines.inner.hint()},
                     std::max<int64_t>(pass.scans ? length / kPiece : 0, 8));
  }

  // A line that would keep its team much longer than a launch takes is cut until the GPU is full.
  int64_t PartsFor(const Pass& whole) const {
    const auto& [outer, extent, inner] = whole.lines;
    const int64_t size = TeamsFor(whole).size.value, pieces = extent.hint() / (size * kPiece);
    if (!target_.capabilities.gpu || pieces < 4) return 1;
    if (whole.scans && inner == 1) return pieces;
    const int64_t items = std::max<int64_t>(outer.hint() * inner.hint() * size, 1);
    return std::clamp<int64_t>(ItemsThatFill(target_) / items, 1, pieces);
  }

  Launch LaunchOf(const Pass& pass, Extent terms) const {
    const auto& [outer, extent, inner] = pass.lines;
    const Folds folds = {.inner = Divisor(inner),
                         .parts = Divisor(pass.parts),
                         .columns = Divisor(columns_),
                         .tasks = outer * pass.parts * inner,
                         .extent = extent,
                         .part_length = DivideUp(extent, pass.parts),
                         .terms = terms,
                         .reverse = pass.reverse,
                         .exclusive = pass.exclusive,
                         .teams = TeamsFor(pass)};
    KernelBuilder kernel = kernel_;
    kernel.Define("TEAMS", folds.teams.size.value > 1);
    kernel.Define("SCAN", pass.scans);
    kernel.Define("FROM_STATES", pass.from != nullptr);
    kernel.Define("CARRIES", pass.carries != nullptr);
    kernel.Define("TO_STATES", pass.to != nullptr);
    std::vector<Argument> arguments = {Bytes(folds)};
    if (pass.from) arguments.emplace_back(Reads{pass.from});
    if (pass.carries) arguments.emplace_back(Reads{pass.carries});
    if (pass.to) arguments.emplace_back(Writes{pass.to});
    return kernel.Finish("fold_lines", std::move(arguments),
                         folds.tasks.value * folds.teams.size.value, ItemsForTeams(target_));
  }

  const Target& target_;
  Extent columns_;
  KernelBuilder kernel_;
};

Folder FolderOf(const Layer& layer) {
  const std::string& op = layer.anchor->op;
  const Attributes& attributes = layer.anchor->attributes;
  const Tensor &x = layer.inputs[0], &result = layer.epilogue.output;
  if (op == QUERN_OP_ARG_EXTREME) {
    const Order order = {
        .numbers = x.type, .descending = attributes.Int("largest") != 0, .nan_first = true};
    Folder folder(layer.target, "PLACE", order.key_type(), x.AsIntegers(), result);
    order.Define(folder.kernel());
    folder.kernel().Define("LAST", attributes.Int("last") != 0);
    return folder;
  }
  if (op == QUERN_OP_REDUCE_MEAN) return {layer.target, "MEAN", Type::kInt64, x, result};
  const bool multiplies = op == QUERN_OP_REDUCE_PRODUCT || attributes.Int("product") != 0;
  const char* kind = op == QUERN_OP_REDUCE_MAX   ? "LARGEST"
                     : op == QUERN_OP_REDUCE_MIN ? "SMALLEST"
                     : multiplies                ? "PRODUCT"
                                                 : "SUM";
  return {layer.target, kind, x.type, x, result};
}

}  // namespace

StorageRef RunningTotals(const Target& target, const Tensor& x, Launches& launches) {
  const Tensor totals = Tensor::Temporary(Type::kInt32, {Product(x.shape)});
  Folder(target, x.type == Type::kBool ? "COUNT" : "SUM", Type::kInt32, x, totals)
      .AddLaunches({.lines = {1, totals.columns(), 1}, .scans = true}, launches);
  return totals.storage;
}

Lowering LowerFold(const Layer& layer) {
  const Attributes& attributes = layer.anchor->attributes;
  const bool scans = layer.anchor->op == QUERN_OP_ACCUMULATE;
  Launches launches;
  FolderOf(layer).AddLaunches({.lines = LinesOf(layer),
                               .scans = scans,
                               .reverse = attributes.Int("reverse") != 0,
                               .exclusive = attributes.Int("exclusive") != 0},
                              launches);
  return OneWay(scans ? "scan" : "fold", std::move(launches));
}

}  // namespace quern::opencl
