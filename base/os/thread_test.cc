#include "base/os/thread.h"

#include <gtest/gtest.h>

#include <atomic>
#include <memory>

namespace quern::os {
namespace {

void WaitFor(std::atomic<uint32_t>& word, uint32_t value) {
  for (uint32_t seen = word; seen != value; seen = word) WaitWhileEqual(word, seen);
}

void Set(std::atomic<uint32_t>& word, uint32_t value) {
  word = value;
  WakeAll(word);
}

TEST(Thread, TakesTurnsWithAnotherAndIsJoined) {
  std::atomic<uint32_t> turn = 0;
  const auto captured = std::make_shared<bool>(false);
  Thread thread([&, captured] {
    for (uint32_t i = 1; i < 100; i += 2) {
      WaitFor(turn, i);
      Set(turn, i + 1);
    }
    *captured = thread.IsCurrent();
  });
  for (uint32_t i = 1; i < 100; i += 2) {
    Set(turn, i);
    WaitFor(turn, i + 1);
  }
  EXPECT_FALSE(thread.IsCurrent());
  thread.Join();
  EXPECT_TRUE(*captured);
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(Thread, RunsWhenDetached) {
  static std::atomic<uint32_t> has_run = 0;
  Thread([] { Set(has_run, 1); }).Detach();
  WaitFor(has_run, 1);
}

}  // namespace
}  // namespace quern::os
