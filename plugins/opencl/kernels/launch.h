// What a graph is lowered to: steps, each a few kernel launches over symbolic storage.
//
// All of it is plain data. steps/ writes it without calling OpenCL; the host side builds the
// programs, finds lifetimes and dependencies from what each launch reads and writes, places the
// storage, and picks among each step's variants.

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
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/ir/tensor.h"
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
  size_t bytes = 0;
  int index = 0;
  std::string key = {};  // kConstant: its id and format; if empty, not shared. kFault: the message.
  Fill fill = {};
};
using StorageRef = std::shared_ptr<const Storage>;

inline StorageRef InputStorage(int index, size_t bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kInput, bytes, index});
}
inline StorageRef OutputStorage(int index, size_t bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kOutput, bytes, index});
}
inline StorageRef TemporaryStorage(size_t bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kTemporary, bytes});
}
inline StorageRef ConstantStorage(std::string key, size_t bytes, Storage::Fill fill) {
  return std::make_shared<Storage>(
      Storage{Storage::Kind::kConstant, bytes, 0, std::move(key), std::move(fill)});
}
inline StorageRef CounterStorage(size_t bytes) {
  return std::make_shared<Storage>(Storage{Storage::Kind::kCounters, bytes});
}
inline StorageRef FaultStorage(std::string message) {
  return std::make_shared<Storage>(
      Storage{Storage::Kind::kFault, sizeof(int32_t), 0, std::move(message)});
}

// Kernel arguments.
struct Reads {
  StorageRef storage;
};
struct Writes {  // All of it or a part, and may read it too.
  StorageRef storage;
};
struct ByValue {
  std::string bytes;
};
using Argument = std::variant<Reads, Writes, ByValue>;

// Null if the argument is not storage.
inline const Storage* StorageOf(const Argument& argument) {
  if (const auto* read = std::get_if<Reads>(&argument)) return read->storage.get();
  if (const auto* written = std::get_if<Writes>(&argument)) return written->storage.get();
  return nullptr;
}

// A scalar, vector or struct argument; `T` has the layout that the kernel declares.
template <typename T>
  requires std::is_trivially_copyable_v<T>
ByValue Bytes(const T& value) {
  return {std::string(reinterpret_cast<const char*>(&value), sizeof value)};
}
inline ByValue Int(int64_t value) { return Bytes(static_cast<int32_t>(value)); }
inline ByValue Float(float value) { return Bytes(value); }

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
  Range global = {1, 1, 1};
  // Zeros leave the choice to the host. It may also halve the groups of one of our kernels that has
  // no reqd_work_group_size.
  Range local = {0, 0, 0};
  // How often it runs, each time after the last. If more than once, its first argument is an int
  // that counts the rounds from 0.
  int32_t rounds = 1;
};

// In bytes.
inline size_t LargestStorage(std::span<const Launch> launches) {
  size_t largest = 0;
  for (const Launch& launch : launches) {
    for (const Argument& argument : launch.arguments) {
      if (const Storage* storage = StorageOf(argument)) largest = std::max(largest, storage->bytes);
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
  // The launches of variants[variant], in order. Called only while the graph is being compiled.
  std::function<std::vector<Launch>(size_t variant)> launches = {};
  // The tuner rejects a variant whose results differ from the first's: floats by more than
  // rounding, any other type at all.
  Type result_type = Type::kFloat32;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_KERNELS_LAUNCH_H_
