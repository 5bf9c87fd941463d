// What a graph is lowered to: steps, each a few kernel launches over symbolic storage.
//
// All of it is plain data. steps/ writes it without calling OpenCL; the host side builds the
// programs, finds lifetimes and dependencies from what each launch reads and writes, places the
// storage, and picks among each step's variants.
//
// Sizes, ranges and numbers among the arguments are Extents. If they vary, they are evaluated for
// each run's variables; a kernel's spec never depends on them.

#ifndef QUERN_PLUGINS_OPENCL_KERNELS_LAUNCH_H_
#define QUERN_PLUGINS_OPENCL_KERNELS_LAUNCH_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/ir/tensor.h"
#include "plugins/opencl/kernels/by_value.h"
#include "quern/opencl_build_options.hpp"

namespace quern::opencl {

// Device memory, known by the identity of this object. A kernel sees it as a pointer that is never
// null and is aligned for any vector. Not one byte past `bytes` may be touched.
struct Storage {
  enum class Kind {
    kInput,      // The graph's input `index`, dense. Never written.
    kOutput,     // The graph's output `index`, dense. May be read once written.
    kTemporary,  // Lives from the first launch that names it to the last; starts as garbage.
    kConstant,   // Uploaded once for each `key`, and shared by a program's plans.
    kFault,      // An int. A kernel that finds its input invalid sets it to 1; the run then fails.
    kCounters,   // An execution's own, zeroed when that is made. Each launch leaves it zero.
  };
  // Writes a constant's bytes, which start as zeros. Called while compiling, on any thread.
  using Fill = std::function<Status(std::span<std::byte>)>;

  Kind kind = Kind::kTemporary;
  Extent bytes = 0;
  int index = 0;
  std::string key = {};  // kConstant: its id and format; if empty, not shared.
  Fill fill = {};
  ByValue numbers = {};  // Of a constant that stands for an argument, and varies with it.
  Status failure = {};   // kFault: how the run fails.
};
using StorageRef = std::shared_ptr<const Storage>;

inline StorageRef InputStorage(int index, Extent bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kInput, bytes, index});
}
inline StorageRef OutputStorage(int index, Extent bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kOutput, bytes, index});
}
inline StorageRef TemporaryStorage(Extent bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kTemporary, bytes});
}
inline StorageRef ConstantStorage(std::string key, size_t bytes, Storage::Fill fill) {
  return std::make_shared<Storage>(
      Storage{Storage::Kind::kConstant, bytes, 0, std::move(key), std::move(fill)});
}
inline StorageRef ArgumentStorage(const ByValue& numbers) {
  const auto fill = [bytes = numbers.bytes](std::span<std::byte> to) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), to.begin());
    return OkStatus();
  };
  return std::make_shared<Storage>(
      Storage{Storage::Kind::kConstant, numbers.bytes.size(), 0, "", fill, numbers});
}
inline StorageRef CounterStorage(Extent bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kCounters, bytes});
}
inline StorageRef FaultStorage(Status failure) {
  return std::make_shared<Storage>(Storage{
      .kind = Storage::Kind::kFault, .bytes = sizeof(int32_t), .failure = std::move(failure)});
}

// Kernel arguments.
struct Reads {
  StorageRef storage;
};
struct Writes {  // All of it or a part, and may read it too.
  StorageRef storage;
};
using Argument = std::variant<Reads, Writes, ByValue>;

// Null if the argument is not storage.
inline const Storage* StorageOf(const Argument& argument) {
  if (const auto* read = std::get_if<Reads>(&argument)) return read->storage.get();
  if (const auto* written = std::get_if<Writes>(&argument)) return written->storage.get();
  return nullptr;
}

// One entry point of one program. Equal specs share a build, so whatever changes with the size of
// an image belongs in arguments.
struct KernelSpec {
  // A file in kernels/, such as "gemm.cl"; empty if `splice` is the whole source. Its lines of the
  // form #include "name" are resolved before the driver sees them, each file once.
  std::string file = {};
  // No other identifier of the program is spelled like it, because a macro may rename it.
  std::string entry = {};
  BuildOptions options = {};
  // Generated code. It replaces the line #include "splice", or else goes before the file.
  std::string splice = {};
  bool custom = false;  // Written by the user.
  bool sm_90a = false;  // Its binary is to be edited as cache/retarget.h says.
};

using Range = std::array<size_t, 3>;

struct Launch {
  KernelSpec kernel = {};
  std::vector<Argument> arguments = {};
  // Work-items needed; with a 0 in it the launch is dropped. It is rounded up to whole work-groups,
  // so every kernel guards its ids.
  std::array<Extent, 3> global = {1, 1, 1};
  // Zeros leave the choice to the host. It may also halve the groups of one of our kernels that has
  // no reqd_work_group_size.
  Range local = {0, 0, 0};
  // How often it runs, each time after the last. If more than once, its first argument is an int
  // that counts the rounds from 0.
  Extent rounds = 1;
  // It copies an input to the same places in an output, and is left out if those are one buffer.
  bool is_plain_copy = false;

  Range GlobalHint() const {
    Range hints;
    std::ranges::transform(global, hints.begin(), &Extent::hint);
    return hints;
  }
};

// Kernels count a temporary's halves and floats in an int.
inline constexpr size_t kMostIndexedBytes = UINT32_MAX;

// In bytes, by the hints.
inline size_t LargestStorage(std::span<const Launch> launches) {
  size_t largest = 0;
  for (const Launch& launch : launches) {
    for (const Argument& argument : launch.arguments) {
      const Storage* storage = StorageOf(argument);
      if (storage != nullptr) largest = std::max<size_t>(largest, storage->bytes.hint());
    }
  }
  return largest;
}

// One layer: a fused group of nodes, or a change of layout between two.
struct Step {
  std::vector<int> nodes = {};      // Indices in the graph. The first names the layer.
  std::string implementation = {};  // "gemm", "depthwise".

  // Ways to do the same work, such as "64x64x16/split2", the best untuned one first. They write the
  // same results to the same storage, but may have temporaries and constants of their own. The
  // tuner times them all; without it, the first whose work-groups fit the device is taken.
  std::vector<std::string> variants = {""};
  // Describes the problem. Steps with equal keys share a winner; an empty key is never tuned.
  std::string tuning_key = {};
  bool key_varies = false;  // It then has the hints.
  // The launches of variants[variant], in order. Called only while the graph is being compiled.
  std::function<std::vector<Launch>(size_t variant)> launches = {};
  // The tuner rejects a variant whose results differ from the first's: floats by more than
  // rounding, any other type at all.
  Type result_type = Type::kFloat32;
  StorageRef float_result = nullptr;  // A second one, of float32.
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_KERNELS_LAUNCH_H_
