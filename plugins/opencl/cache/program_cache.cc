#include "plugins/opencl/cache/program_cache.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/os/file_system.h"
#include "plugins/opencl/cache/fingerprint.h"
#include "plugins/opencl/cache/retarget.h"
#include "plugins/opencl/kernels/sources.h"

namespace quern::opencl {

ProgramCache::ProgramCache(const Context& context, Keeping keeping)
    : context_(context),
      device_key_(Fingerprint(context.device().Identity()).substr(0, 16) + "-"),
      keeping_(keeping) {
  const Settings& settings = context.settings();
  if (keeping == Keeping::kAsConfigured && !settings.cache_dir.empty()) {
    disk_.emplace(settings.cache_dir + "/programs", settings.disk_cache_limit);
  }
}

std::string ProgramCache::WithEngineOptions(const std::string& options) const {
  return std::string(
      absl::StripAsciiWhitespace(options + " " + context_.settings().compiler_options));
}

StatusOr<Program> ProgramCache::GetFromBinary(std::string_view binary,
                                              const std::string& options) const {
  return FromBinary(binary, WithEngineOptions(options));
}

StatusOr<Program> ProgramCache::Get(const ProgramText& text) {
  const std::string options = WithEngineOptions(text.options);
  const std::string key = device_key_ + Fingerprint(options + '\0' + text.source);
  std::shared_ptr<Entry> entry;
  {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Entry>& slot = entries_[key];
    if (slot == nullptr) slot = std::make_shared<Entry>();
    entry = slot;
  }

  const std::lock_guard lock(entry->mutex);
  if (!entry->program) {
    if (keeping_ == Keeping::kAsConfigured) QUERN_TRY(Dump(key, text, options));
    entry->program = FindBinary(key, text, options);
    // The key does not cover files that the driver reads, which may differ by the next start.
    entry->saved = entry->program || HasIncludes(text.source);
  }
  if (!entry->program) {
    QUERN_ASSIGN(entry->program, FromSource(text, options));
  }
  if (disk_ && !entry->saved && !text.trial) {
    entry->saved = true;
    StatusOr<std::string> binary = BinaryOf(context_.device(), entry->program);
    const Status stored = binary.ok() ? disk_->Store(key, *std::move(binary)) : binary.status();
    if (!stored.ok()) {
      context_.host().Log(QUERN_LOG_INFO, text.name, " is not cached on disk: ", stored.message());
    }
  }
  return entry->program;
}

Program ProgramCache::FindBinary(const std::string& key, const ProgramText& text,
                                 const std::string& options) {
  StatusOr<std::string> binary = Error(QUERN_NOT_FOUND);
  {
    const std::lock_guard lock(mutex_);
    if (loaded_.contains(key)) binary = loaded_[key];
  }
  if (!binary.ok() && disk_) binary = disk_->Load(key);
  const StatusOr<Program> program = binary.ok() ? FromBinary(*binary, options) : binary.status();
  if (program.ok()) {
    context_.host().Log(QUERN_LOG_DEBUG, "loaded the binary of ", text.name, " ", options);
  } else if (!absl::IsNotFound(program.status())) {
    context_.host().Log(QUERN_LOG_INFO, "the cached binary of ", text.name,
                        " is of no use: ", program.status().message());
  }
  return program.value_or(Program());
}

StatusOr<Program> ProgramCache::FromSource(const ProgramText& text,
                                           const std::string& options) const {
  const Driver& cl = context_.cl();
  const auto start = std::chrono::steady_clock::now();
  const char* source = text.source.c_str();
  QUERN_ASSIGN(Program program, Create(cl, "create a program", cl.clCreateProgramWithSource,
                                       context_.get(), 1, &source, nullptr));
  QUERN_TRY(InContext(Build(program, options), text.name));
  if (text.sm_90a) {
    QUERN_ASSIGN(const std::string binary, BinaryOf(context_.device(), program));
    QUERN_ASSIGN(const std::string retargeted, RetargetToSm90a(binary));
    QUERN_ASSIGN(program, FromBinary(retargeted, options));
  }
  const auto milliseconds =
      (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
  context_.host().Log(QUERN_LOG_INFO, "built ", text.name, " from source in ", milliseconds, " ms ",
                      options);
  return program;
}

StatusOr<Program> ProgramCache::FromBinary(std::string_view binary,
                                           const std::string& options) const {
  const Driver& cl = context_.cl();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  QUERN_ASSIGN(Program program,
               Create(cl, "load a binary", cl.clCreateProgramWithBinary, context_.get(), 1,
                      &context_.device().id, &size, &bytes, nullptr));
  QUERN_TRY(Build(program, options));
  return program;
}

Status ProgramCache::Build(const Program& program, const std::string& options) const {
  const Driver& cl = context_.cl();
  cl_device_id device = context_.device().id;
  Status status =
      Check(cl.clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr),
            absl::StrCat("build with the options \"", options, "\""));
  if (status.ok()) return status;
  const std::string log =
      QueryString(cl.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG)
          .value_or("");
  return {status.code(), absl::StripAsciiWhitespace(absl::StrCat(status.message(), "\n", log))};
}

// A program of the caller's context has a binary for each of its devices, built or not.
StatusOr<std::string> BinaryOf(const Device& device, const Program& program) {
  const auto get_info = device.driver->clGetProgramInfo;
  QUERN_ASSIGN(const std::vector<cl_device_id> devices,
               QueryArray<cl_device_id>(get_info, program.get(), CL_PROGRAM_DEVICES));
  QUERN_ASSIGN(const std::vector<size_t> sizes,
               QueryArray<size_t>(get_info, program.get(), CL_PROGRAM_BINARY_SIZES));
  const size_t ours =
      sizes.size() == 1 ? 0 : std::ranges::find(devices, device.id) - devices.begin();
  if (ours >= sizes.size() || sizes[ours] == 0) {
    return Error(QUERN_UNSUPPORTED, "the driver gives out no binaries");
  }
  std::string binary(sizes[ours], '\0');
  std::vector<char*> destinations(sizes.size());
  destinations[ours] = binary.data();
  QUERN_TRY(Check(get_info(program.get(), CL_PROGRAM_BINARIES, destinations.size() * sizeof(char*),
                           destinations.data(), nullptr),
                  "give out a binary"));
  return binary;
}

Status ProgramCache::Dump(const std::string& key, const ProgramText& text,
                          const std::string& options) const {
  const Settings& settings = context_.settings();
  for (const std::string& folder :
       {settings.dump_sources, text.custom ? settings.dump_custom_programs : ""}) {
    if (folder.empty()) continue;
    const std::string comment = absl::StrReplaceAll(options, {{"\n", " "}, {"\r", " "}});
    QUERN_TRY(
        os::WriteFile(absl::StrCat(folder, "/", text.name, "-", key.substr(key.size() - 12), ".cl"),
                      absl::StrCat("// Options: ", comment, "\n\n", text.source)));
  }
  return OkStatus();
}

void ProgramCache::Clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  loaded_.clear();
}

std::map<std::string, Program> ProgramCache::Built() const {
  std::unique_lock lock(mutex_);
  const std::map<std::string, std::shared_ptr<Entry>> entries = entries_;
  lock.unlock();
  std::map<std::string, Program> built;
  for (const auto& [key, entry] : entries) {
    const std::lock_guard building(entry->mutex);
    if (entry->program) built[key] = entry->program;
  }
  return built;
}

// It does not start with the device's key, and so is not counted as a binary.
std::string ProgramCache::NoteKey(std::string_view name) const {
  return absl::StrCat("note-", device_key_, Fingerprint(name));
}

std::optional<std::string> ProgramCache::FindNote(std::string_view name) {
  const std::string key = NoteKey(name);
  const std::lock_guard lock(mutex_);
  if (notes_.contains(key)) return notes_[key];
  if (loaded_.contains(key)) return notes_[key] = loaded_[key];
  const StatusOr<std::string> stored = disk_ ? disk_->Load(key) : Error(QUERN_NOT_FOUND);
  if (!stored.ok()) return std::nullopt;
  return notes_[key] = *stored;
}

void ProgramCache::KeepNote(std::string_view name, const std::string& text) {
  const std::string key = NoteKey(name);
  if (disk_) disk_->Store(key, text).IgnoreError();  // The next start then finds it out again.
  const std::lock_guard lock(mutex_);
  notes_[key] = text;
}

Status ProgramCache::SaveBinaries(const std::string& path) const {
  std::unique_lock lock(mutex_);
  BinaryArchive archive = loaded_;
  archive.insert(notes_.begin(), notes_.end());
  lock.unlock();
  for (const auto& [key, program] : Built()) {
    QUERN_ASSIGN(archive[key], BinaryOf(context_.device(), program));
  }
  return os::WriteFile(path, SerializeArchive(archive));
}

StatusOr<size_t> ProgramCache::LoadBinaries(const std::string& path) {
  QUERN_ASSIGN(const std::string bytes, os::ReadFile(path));
  StatusOr<BinaryArchive> archive = ParseArchive(bytes);
  QUERN_TRY(InContext(archive.status(), absl::StrCat("cannot load \"", path, "\"")));
  const size_t usable = std::ranges::count_if(
      *archive, [&](const auto& entry) { return entry.first.starts_with(device_key_); });
  const std::lock_guard lock(mutex_);
  archive->merge(loaded_);
  loaded_ = *std::move(archive);
  return usable;
}

}  // namespace quern::opencl
