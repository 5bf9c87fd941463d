#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/os/faults.h"

namespace quern::os {
namespace {

constexpr std::array kSignals = {SIGILL, SIGSEGV, SIGBUS, SIGABRT};

const std::string* note = nullptr;

}  // namespace

size_t PageSize() { return getpagesize(); }

Pages MapInaccessible(size_t size) {
  void* const pages = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return Pages(pages != MAP_FAILED ? pages : nullptr, {size});
}

bool Allow(std::span<char> pages, Access access) {
  return mprotect(pages.data(), pages.size(),
                  access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE) == 0;
}

struct CrashNote::Handlers : std::array<struct sigaction, kSignals.size()> {};

CrashNote::CrashNote(const std::string& text) : handlers_(std::make_unique<Handlers>()) {
  note = &text;
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int signal) {
    std::ignore = write(STDERR_FILENO, note->data(), note->size());
    std::raise(signal);
  };
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &(*handlers_)[i]);
  // A plugin may carry out the instructions that this processor lacks.
  if (handlers_->front().sa_handler != SIG_DFL) sigaction(SIGILL, &handlers_->front(), nullptr);
}

CrashNote::~CrashNote() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &(*handlers_)[i], nullptr);
}

}  // namespace quern::os
