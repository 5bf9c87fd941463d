#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/library.h"

namespace quern::os {
namespace {

char own_folder[PATH_MAX];

// Runs as the library loads, since the loader's path may be relative to a folder that is then left.
[[gnu::constructor]] void FindOwnFolder() {
  Dl_info library;
  if (dladdr(own_folder, &library) != 0 && realpath(library.dli_fname, own_folder) != nullptr) {
    *std::strrchr(own_folder, '/') = '\0';
  } else {
    own_folder[0] = '\0';
  }
}

}  // namespace

const std::string_view kLibraryPrefix = "lib", kLibrarySuffix = ".so";
const std::string_view kProgramSuffix;
const char* const kOpenClLoader = "libOpenCL.so.1";

StatusOr<Library> Library::Open(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) return Error(QUERN_BAD_FILE, dlerror());
  return Library(handle);
}

void* Library::Symbol(const char* name) const { return dlsym(handle_, name); }

Status CheckLibraryFile(const std::string& path) {
  struct stat facts;
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    return Error(QUERN_BAD_FILE, "it is not a regular file");
  }
  // The table of sections comes last.
  Elf64_Ehdr header = {};
  if (const auto file = InputFile::Open(path); file.ok()) {
    file->ReadAt(0, sizeof(header), &header).IgnoreError();  // dlopen says why it cannot read.
  }
  const uint64_t needed = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
      std::cmp_less(facts.st_size, needed)) {
    return Error(QUERN_BAD_FILE, "it is cut short, at ", facts.st_size, " of ", needed, " bytes");
  }
  return OkStatus();
}

std::string LibraryPathOf(const void* address) {
  Dl_info library = {};
  return dladdr(address, &library) != 0 ? library.dli_fname : "";
}

std::string_view OwnLibraryFolder() { return own_folder; }

}  // namespace quern::os
