#include "plugins/opencl/library/extension.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "absl/strings/str_join.h"
#include "base/os/process.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/kernels/sources.h"

namespace quern::opencl {
namespace {

// It holds all that it needs, since it may outlive its engine.
struct UsersKernel : quern_opencl_kernel {
  Device device;
  Handle<cl_command_queue> queue;
  KernelLibrary::Built built;
  KernelObject object;
  std::string binary;
};

// The ForkCount of the process that opened a device. In its descendants the runtime refuses the
// plugin's table, but an application calls these functions directly.
std::atomic<uint32_t> opener = 0;

bool IsInherited() { return opener != os::ForkCount(); }

quern_error* WithDriver(absl::FunctionRef<Status()> body) {
  return Guard([&] {
    if (!IsInherited()) return body();
    return Error(QUERN_FAILED_PRECONDITION,
                 "the OpenCL device belongs to the process that this one was forked from");
  });
}

KernelLibrary& LibraryOf(const quern_opencl* cl) {
  return static_cast<const OpenClExtension*>(cl)->library;
}

QueueStream& AsStream(void* stream) {
  return static_cast<QueueStream&>(*static_cast<Stream*>(stream));
}

Status Need(const void* pointer, std::string_view name) {
  return pointer != nullptr ? OkStatus() : Error(QUERN_INVALID_ARGUMENT, name, " is NULL");
}

// The caller's struct in this version's size.
template <typename T>
StatusOr<T> Widen(const T* given, std::string_view name) {
  QUERN_TRY(Need(given, name));
  if (given->struct_size <= sizeof given->struct_size) {
    return Error(QUERN_INVALID_ARGUMENT, "the struct_size of ", name, " is not set");
  }
  T whole = {};
  std::memcpy(&whole, given, std::min(given->struct_size, sizeof whole));
  return whole;
}

StatusOr<quern_opencl_kernel_args> ReadKernelArgs(const quern_opencl_kernel_args* given) {
  QUERN_ASSIGN(const quern_opencl_kernel_args args, Widen(given, "the kernel's description"));
  QUERN_TRY(Need(args.name, "the kernel's name"));
  return args;
}

StatusOr<Range> ReadRange(size_t rank, const size_t* sizes) {
  if (rank < 1 || rank > 3) {
    return Error(QUERN_INVALID_ARGUMENT, "a range has 1 to 3 axes, not ", rank);
  }
  QUERN_TRY(Need(sizes, "the range"));
  Range range = {1, 1, 1};
  std::copy_n(sizes, rank, range.begin());
  return range;
}

cl_command_queue StreamQueue(void* stream) {
  return stream != nullptr ? AsStream(stream).get() : nullptr;
}

quern_error* StreamAfter(void* stream, size_t count, const cl_event* events) {
  return WithDriver([&] {
    QUERN_TRY(Need(stream, "the instance's stream"));
    if (count > 0) QUERN_TRY(Need(events, "the wait list"));
    return AsStream(stream).After({events, count});
  });
}

quern_error* StreamMark(void* stream, cl_event* out_event) {
  return WithDriver([&] {
    QUERN_ASSIGN(Event event, AsStream(stream).Mark());
    *out_event = event.release();
    return OkStatus();
  });
}

quern_error* SetKernelFolder(const quern_opencl* cl, const char* folder) {
  return WithDriver([&] { return LibraryOf(cl).SetFolder(folder != nullptr ? folder : ""); });
}

const char* EmbeddedSource(size_t index, const char** out_name) {
  if (index >= EmbeddedSources().size()) return nullptr;
  if (out_name != nullptr) *out_name = EmbeddedSources()[index].name.data();
  return EmbeddedSources()[index].text.data();
}

quern_error* CreateKernel(const quern_opencl* cl, const quern_opencl_kernel_args* given,
                          quern_opencl_kernel** out_kernel) {
  return WithDriver([&] {
    QUERN_TRY(Need(out_kernel, "out_kernel"));
    *out_kernel = nullptr;
    QUERN_ASSIGN(const quern_opencl_kernel_args args, ReadKernelArgs(given));
    const Context& context = LibraryOf(cl).context();
    auto kernel = std::make_unique<UsersKernel>();
    kernel->device = context.device();
    kernel->queue = context.queue().handle;
    QUERN_ASSIGN(kernel->built, LibraryOf(cl).Build(args));
    QUERN_ASSIGN(kernel->object, kernel->built.kernel.NewObject(context.cl()));
    static_cast<quern_opencl_kernel&>(*kernel) = {
        sizeof(quern_opencl_kernel), cl->functions, kernel->object.get(),
        kernel->built.source.c_str(), kernel->built.kernel.max_work_group_size};
    *out_kernel = kernel.release();
    return OkStatus();
  });
}

void ReleaseKernel(quern_opencl_kernel* kernel) {
  if (!IsInherited()) delete static_cast<UsersKernel*>(kernel);
}

quern_error* SetKernelArgument(quern_opencl_kernel* kernel, size_t index, size_t size,
                               const void* value) {
  return WithDriver([&] {
    const UsersKernel& self = *static_cast<UsersKernel*>(kernel);
    return Check(self.device.driver->clSetKernelArg(self.native, index, size, value),
                 absl::StrCat("set argument ", index, " of \"", self.built.kernel.entry, "\""));
  });
}

quern_error* DefaultLocalRange(const quern_opencl_kernel* kernel, size_t rank, const size_t* global,
                               size_t* out_local) {
  return WithDriver([&] {
    const UsersKernel& self = *static_cast<const UsersKernel*>(kernel);
    QUERN_ASSIGN(const Range range, ReadRange(rank, global));
    QUERN_TRY(Need(out_local, "out_local"));
    const Range local =
        self.built.kernel.DefaultLocalRange(self.device.capabilities, range, /*must_divide=*/true);
    std::copy_n(local.begin(), rank, out_local);
    return OkStatus();
  });
}

quern_error* LaunchKernel(quern_opencl_kernel* kernel, size_t rank, const size_t* global,
                          const size_t* local, cl_event* out_event) {
  return WithDriver([&] {
    const UsersKernel& self = *static_cast<UsersKernel*>(kernel);
    const Driver& cl = *self.device.driver;
    QUERN_ASSIGN(const Range range, ReadRange(rank, global));
    const Range chosen =
        self.built.kernel.DefaultLocalRange(self.device.capabilities, range, /*must_divide=*/true);
    const cl_int code =
        std::ranges::count(range, 0) > 0
            ? cl.clEnqueueMarkerWithWaitList(self.queue.get(), 0, nullptr, out_event)
            : cl.clEnqueueNDRangeKernel(self.queue.get(), self.native, rank, nullptr, global,
                                        local != nullptr ? local : chosen.data(), 0, nullptr,
                                        out_event);
    QUERN_TRY(Check(code, absl::StrCat("launch \"", self.built.kernel.entry, "\" over ",
                                       absl::StrJoin(range, "x"))));
    return Check(cl.clFlush(self.queue.get()), "submit work");
  });
}

quern_error* Finish(const quern_opencl* cl) {
  return WithDriver([&] {
    const Context& context = LibraryOf(cl).context();
    return QueueStream(context, context.queue()).Wait();
  });
}

quern_error* KernelBinary(quern_opencl_kernel* kernel, const void** out_binary, size_t* out_size) {
  return WithDriver([&] {
    UsersKernel& self = *static_cast<UsersKernel*>(kernel);
    QUERN_TRY(Need(out_binary, "out_binary"));
    QUERN_TRY(Need(out_size, "out_size"));
    if (self.binary.empty()) {
      QUERN_ASSIGN(self.binary, BinaryOf(self.device, self.built.kernel.program));
    }
    *out_binary = self.binary.data();
    *out_size = self.binary.size();
    return OkStatus();
  });
}

size_t ProgramCount(const quern_opencl* cl) {
  return IsInherited() ? 0 : LibraryOf(cl).programs().size();
}

void ClearPrograms(const quern_opencl* cl) {
  if (!IsInherited()) LibraryOf(cl).programs().Clear();
}

quern_error* SaveBinaries(const quern_opencl* cl, const char* path) {
  return WithDriver([&] {
    QUERN_TRY(Need(path, "the path"));
    return LibraryOf(cl).programs().SaveBinaries(path);
  });
}

quern_error* LoadBinaries(const quern_opencl* cl, const char* path, size_t* out_usable) {
  return WithDriver([&] {
    QUERN_TRY(Need(path, "the path"));
    QUERN_ASSIGN(const size_t usable, LibraryOf(cl).programs().LoadBinaries(path));
    if (out_usable != nullptr) *out_usable = usable;
    return OkStatus();
  });
}

quern_error* RegisterOperator(const quern_opencl* cl, const quern_opencl_operator* given) {
  return WithDriver([&] {
    QUERN_ASSIGN(const quern_opencl_operator op, Widen(given, "the operator"));
    QUERN_ASSIGN(const quern_operator definition,
                 Widen(op.definition, "the operator's definition"));
    QUERN_ASSIGN(const quern_opencl_kernel_args kernel, ReadKernelArgs(op.kernel));
    QUERN_TRY(Need(reinterpret_cast<const void*>(op.launch), "the operator's launch function"));
    if (definition.op == nullptr || std::strstr(definition.op, "::") == nullptr) {
      return Error(QUERN_INVALID_ARGUMENT, "a custom operator's name must read \"DOMAIN::NAME\"");
    }
    return LibraryOf(cl).Register(definition, kernel, op.launch);
  });
}

constexpr quern_opencl_functions kFunctions = {
    .struct_size = sizeof(quern_opencl_functions),
    .stream_queue = StreamQueue,
    .stream_after = StreamAfter,
    .stream_mark = StreamMark,
    .set_kernel_folder = SetKernelFolder,
    .embedded_source = EmbeddedSource,
    .create_kernel = CreateKernel,
    .release_kernel = ReleaseKernel,
    .set_argument = SetKernelArgument,
    .default_local_range = DefaultLocalRange,
    .launch = LaunchKernel,
    .finish = Finish,
    .kernel_binary = KernelBinary,
    .program_count = ProgramCount,
    .clear_programs = ClearPrograms,
    .save_binaries = SaveBinaries,
    .load_binaries = LoadBinaries,
    .register_operator = RegisterOperator,
};

}  // namespace

OpenClExtension::OpenClExtension(KernelLibrary& kernels)
    : quern_opencl{sizeof(quern_opencl), &kFunctions, kernels.context().get(),
                   kernels.context().device().id, kernels.context().queue().handle.get()},
      library(kernels) {
  opener = os::ForkCount();
}

}  // namespace quern::opencl
