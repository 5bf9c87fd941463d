#include "base/os/fork.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <latch>
#include <system_error>
#include <thread>

namespace quern::os {
namespace {

// A child that hangs is ended by the alarm.
bool HoldsInChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

// Gives the other thread the time to fork.
void Linger(std::latch& entered) {
  entered.count_down();
  usleep(50'000);
}

TEST(Fork, WaitsForABriefLock) {
  std::mutex mutex;
  bool done = false;
  std::latch entered(1);
  const std::jthread holder([&] {
    const BriefLock lock(mutex);
    Linger(entered);
    const ForkBarrier nested;
    done = true;
  });
  entered.wait();
  EXPECT_TRUE(HoldsInChild([&] {
    const BriefLock lock(mutex);
    return done;
  }));
}

TEST(Fork, WaitsForTheInitialiserOfAStatic) {
  std::latch entered(1);
  const auto get = [&] {
    static const int kValue = (Linger(entered), 7);
    return kValue;
  };
  const std::jthread first(get);
  entered.wait();
  EXPECT_TRUE(HoldsInChild([&] { return get() == 7; }));
}

TEST(Fork, GoesAheadWithinABarrierAndPastOneThatWaitsForIt) {
  {
    const ForkBarrier barrier;
    EXPECT_TRUE(HoldsInChild([] { return true; }));
  }
  std::latch entered(1), forked(1);
  const std::jthread holder([&] {
    const ForkBarrier barrier;
    entered.count_down();
    forked.wait();
  });
  entered.wait();
  EXPECT_TRUE(HoldsInChild([] {
    const ForkBarrier barrier;
    return true;
  }));
  forked.count_down();
}

TEST(ForkAwareMutex, IsAbandonedOnlyIfItWasHeld) {
  ForkAwareMutex held, idle;
  idle.lock();
  idle.unlock();
  const std::lock_guard lock(held);
  EXPECT_TRUE(HoldsInChild([&] {
    const std::lock_guard fresh(idle);
    try {
      held.lock();
      return false;
    } catch (const std::system_error&) {
      return held.abandoned() && !held.try_lock() && !idle.abandoned();
    }
  }));
  EXPECT_FALSE(held.abandoned());
}

}  // namespace
}  // namespace quern::os
