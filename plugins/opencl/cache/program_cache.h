#ifndef QUERN_PLUGINS_OPENCL_CACHE_PROGRAM_CACHE_H_
#define QUERN_PLUGINS_OPENCL_CACHE_PROGRAM_CACHE_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "plugins/opencl/cache/binary_archive.h"
#include "plugins/opencl/cache/disk_cache.h"
#include "plugins/opencl/driver/context.h"

namespace quern::opencl {

using Program = Handle<cl_program>;

struct ProgramText {
  std::string name;  // For messages and dumps; an identifier.
  std::string source;
  std::string options;
  bool custom = false;  // Written by the user.
  bool trial = false;   // One of the tuner's many, and not worth a place on disk.
  bool sm_90a = false;  // See retarget.h.
};

StatusOr<std::string> BinaryOf(const Device& device, const Program& program);

// An engine's built programs. A program is looked for in memory, then among the binaries that the
// application loaded, then on disk, and is compiled last. Its key covers the device, the driver,
// the source and all options. Threads build different programs at once, and equal ones once.
class ProgramCache {
 public:
  // Programs that are kept in memory alone are neither cached on disk nor dumped.
  enum class Keeping { kAsConfigured, kInMemory };
  explicit ProgramCache(const Context& context, Keeping keeping = Keeping::kAsConfigured);

  StatusOr<Program> Get(const ProgramText& text);
  // From a driver's own binary. It is not kept.
  StatusOr<Program> GetFromBinary(std::string_view binary, const std::string& options) const;

  // Forgets what is in memory. Kernels in use keep their programs.
  void Clear();
  size_t size() const { return Built().size(); }

  // Short texts about this device and driver, which are kept and shipped as its binaries are.
  std::optional<std::string> FindNote(std::string_view name);
  void KeepNote(std::string_view name, const std::string& text);

  // Writes every built program, every note that was found or kept, and every loaded binary of
  // whatever device.
  Status SaveBinaries(const std::string& path) const;
  // Returns how many of the file's binaries are for this device and driver.
  StatusOr<size_t> LoadBinaries(const std::string& path);

 private:
  struct Entry {
    std::mutex mutex;  // Held while building.
    Program program;
    bool saved = false;  // It needs no place on disk, or has one.
  };

  std::string NoteKey(std::string_view name) const;
  std::string WithEngineOptions(const std::string& options) const;
  Program FindBinary(const std::string& key, const ProgramText& text, const std::string& options);
  StatusOr<Program> FromSource(const ProgramText& text, const std::string& options) const;
  StatusOr<Program> FromBinary(std::string_view binary, const std::string& options) const;
  std::map<std::string, Program> Built() const;
  Status Build(const Program& program, const std::string& options) const;
  Status Dump(const std::string& key, const ProgramText& text, const std::string& options) const;

  const Context& context_;
  const std::string device_key_;  // Every key of this device starts with it.
  const Keeping keeping_;
  std::optional<DiskCache> disk_;

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  BinaryArchive loaded_, notes_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_PROGRAM_CACHE_H_
