// For tests: memory that faults when it is touched, and a last word when the program crashes.

#ifndef QUERN_BASE_OS_FAULTS_H_
#define QUERN_BASE_OS_FAULTS_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/os/memory.h"

namespace quern::os {

size_t PageSize();

// Pages that can be neither read nor written. Null on failure.
Pages MapInaccessible(size_t size);

enum class Access { kRead, kReadAndWrite };

// For whole pages of those. Returns whether it could.
bool Allow(std::span<char> pages, Access access);

// While it lives, a crash writes the text to standard error. The text is borrowed.
class CrashNote {
 public:
  explicit CrashNote(const std::string& text);
  CrashNote(const CrashNote&) = delete;
  ~CrashNote();

 private:
  struct Handlers;

  const std::unique_ptr<Handlers> handlers_;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FAULTS_H_
