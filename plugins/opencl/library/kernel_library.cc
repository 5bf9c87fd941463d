#include "plugins/opencl/library/kernel_library.h"

#include <algorithm>

#include "base/ir/graph_abi.h"
#include "base/os/file_system.h"
#include "base/os/path.h"
#include "plugins/opencl/kernels/sources.h"

namespace quern::opencl {
namespace {

std::string TextOf(const char* text) { return text != nullptr ? text : ""; }

// What is left out has no type.
std::vector<quern_tensor_type> TypesOf(const Graph& graph, const std::vector<ValueId>& values) {
  std::vector<quern_tensor_type> types(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == kNoValue) continue;
    const TensorType& type = graph.type(values[i]);
    types[i].type = static_cast<int32_t>(type.element);
    types[i].rank = std::min(type.rank(), QUERN_MAX_RANK);
    std::copy_n(type.shape.begin(), types[i].rank, types[i].shape);
  }
  return types;
}

StorageRef OrEmpty(const StorageRef& storage) {
  return storage != nullptr ? storage : TemporaryStorage(0);
}

}  // namespace

Status KernelLibrary::SetFolder(std::string folder) {
  if (!folder.empty() && !os::IsFolder(folder)) {
    return Error(QUERN_NOT_FOUND, "the kernel folder \"", folder, "\" is not a folder");
  }
  const std::lock_guard lock(mutex_);
  folder_ = std::move(folder);
  return OkStatus();
}

StatusOr<KernelSpec> KernelLibrary::SpecOf(const quern_opencl_kernel_args& args) const {
  std::unique_lock lock(mutex_);
  const std::string folder = folder_;
  lock.unlock();

  KernelSpec spec = {
      .entry = args.name, .options = {TextOf(args.options)}, .splice = TextOf(args.source)};
  if (args.source == nullptr) {
    QUERN_ASSIGN(spec.file, FindKernelFile(spec.entry, folder));
  }
  spec.custom = args.source != nullptr || os::IsAbsolute(spec.file);
  QUERN_ASSIGN(spec.splice, ComposeSource(spec, folder));
  spec.file.clear();
  return spec;
}

StatusOr<KernelLibrary::Built> KernelLibrary::Build(const quern_opencl_kernel_args& args) const {
  if (args.binary != nullptr) {
    const std::string_view binary(static_cast<const char*>(args.binary), args.binary_size);
    QUERN_ASSIGN(Program program, programs_.GetFromBinary(binary, TextOf(args.options)));
    QUERN_ASSIGN(Kernel kernel, Kernel::Of(context_.device(), std::move(program), args.name));
    return Built{std::move(kernel), ""};
  }
  QUERN_ASSIGN(KernelSpec spec, SpecOf(args));
  QUERN_ASSIGN(Kernel kernel, BuildKernel(context_, programs_, spec));
  return Built{std::move(kernel), std::move(spec.splice)};
}

Status KernelLibrary::Register(const quern_operator& definition,
                               const quern_opencl_kernel_args& kernel,
                               decltype(quern_opencl_operator::launch) launch) {
  if (kernel.binary != nullptr) {
    return Error(QUERN_UNSUPPORTED,
                 "an operator's kernel needs a source; to ship it built, use "
                 "quern_opencl_save_binaries");
  }
  QUERN_ASSIGN(KernelSpec spec, SpecOf(kernel));
  spec.custom = true;
  QUERN_TRY(BuildKernel(context_, programs_, spec).status());  // Its faults are best heard of now.
  const std::lock_guard lock(mutex_);
  if (operators_.try_emplace(definition.op, Operator{spec, definition.context, launch}).second) {
    return OkStatus();
  }
  return Error(QUERN_FAILED_PRECONDITION, "\"", definition.op, "\" is registered already");
}

bool KernelLibrary::HasOperator(const std::string& op) const {
  const std::lock_guard lock(mutex_);
  return operators_.contains(op);
}

StatusOr<Launch> KernelLibrary::LaunchFor(const Graph& graph, const Node& node,
                                          std::span<const StorageRef> inputs,
                                          std::span<const StorageRef> outputs) const {
  std::unique_lock lock(mutex_);
  const Operator& op = operators_.at(node.op);
  lock.unlock();

  quern_opencl_launch wanted = {sizeof wanted, {1, 1, 1}, {0, 0, 0}, 0, {}};
  Status status =
      FromError(op.launch(op.context, ExportedNode(node).get(), TypesOf(graph, node.inputs).data(),
                          TypesOf(graph, node.outputs).data(), &wanted));
  if (wanted.scalar_count > QUERN_OPENCL_MAX_SCALARS) {
    status.Update(Error(QUERN_INVALID_ARGUMENT, "it has ", wanted.scalar_count,
                        " scalars, but the limit is ", QUERN_OPENCL_MAX_SCALARS));
  }
  QUERN_TRY(InContext(status, absl::StrCat("the launch of node \"", node.name, "\"")));

  Launch launch = {.kernel = op.spec,
                   .global = {wanted.global[0], wanted.global[1], wanted.global[2]},
                   .local = std::to_array(wanted.local)};
  if (launch.local != Range{}) std::ranges::replace(launch.local, 0, 1);  // For unused axes.
  for (const StorageRef& input : inputs) launch.arguments.emplace_back(Reads{OrEmpty(input)});
  for (const StorageRef& output : outputs) launch.arguments.emplace_back(Writes{OrEmpty(output)});
  for (size_t i = 0; i < wanted.scalar_count; ++i) {
    launch.arguments.emplace_back(RawBytes(wanted.scalars[i]));
  }
  return launch;
}

}  // namespace quern::opencl
