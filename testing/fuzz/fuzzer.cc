// fuzzer --target=NAME CORPUS [LIBFUZZER'S FLAGS]: runs one of targets.h under libFuzzer, after
// writing its seeds into the folder CORPUS.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "testing/fuzz/mutate.h"
#include "testing/fuzz/targets.h"

namespace quern::fuzz {
namespace {

Target chosen;
Seeds seeds;

void Start(std::string_view flag, const std::filesystem::path& corpus) {
  std::string names;
  for (const Target& target : AllTargets()) {
    if (flag == absl::StrCat("--target=", target.name)) chosen = target;
    absl::StrAppend(&names, names.empty() ? "" : "|", target.name);
  }
  if (chosen.name.empty()) {
    std::cerr << "usage: fuzzer --target=" << names << " CORPUS [LIBFUZZER'S FLAGS]\n";
    std::exit(2);
  }
  seeds = chosen.make_seeds();
  if (std::filesystem::is_regular_file(corpus)) return;  // A finding, to be run again.
  std::filesystem::create_directories(corpus);
  for (size_t i = 0; i < seeds.size(); ++i) {
    std::ofstream(corpus / absl::StrCat("seed_", i), std::ios::binary) << seeds[i];
  }
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

[[gnu::visibility("default")]] int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  *argc > 2 ? Start((*argv)[1], (*argv)[2]) : Start("", "");
  return 0;
}

[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(char* data, size_t size,
                                                              size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  if (!chosen.is_protobuf || random() % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  return MutateMessage({data, size}, seeds[random() % seeds.size()], random).copy(data, capacity);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen.accepts({data, size});
  return 0;
}
}

}  // namespace quern::fuzz
