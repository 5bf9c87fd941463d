#include "base/os/fork.h"

#include <system_error>

#include "base/os/process.h"

namespace quern::os {
namespace {

uint32_t CountOf(uint64_t users) { return static_cast<uint32_t>(users); }

bool AreOfAnAncestor(uint64_t users) { return CountOf(users) != 0 && users >> 32 != ForkCount(); }

}  // namespace

bool ForkAwareMutex::abandoned() const { return AreOfAnAncestor(users_); }

bool ForkAwareMutex::AddUser() {
  for (uint64_t users = users_; !AreOfAnAncestor(users);) {
    const uint64_t more = uint64_t{ForkCount()} << 32 | (CountOf(users) + 1);
    if (users_.compare_exchange_weak(users, more)) return true;
  }
  return false;
}

void ForkAwareMutex::lock() {
  if (!AddUser()) throw std::system_error(std::make_error_code(std::errc::owner_dead));
  mutex_.lock();
}

bool ForkAwareMutex::try_lock_for(std::chrono::milliseconds time) {
  if (!AddUser()) throw std::system_error(std::make_error_code(std::errc::owner_dead));
  if (mutex_.try_lock_for(time)) return true;
  --users_;
  return false;
}

bool ForkAwareMutex::try_lock() {
  if (!AddUser()) return false;
  if (mutex_.try_lock()) return true;
  --users_;
  return false;
}

void ForkAwareMutex::unlock() {
  mutex_.unlock();
  --users_;
}

}  // namespace quern::os
