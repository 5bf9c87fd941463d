#ifndef QUERN_RUNTIME_TESTS_GATE_H_
#define QUERN_RUNTIME_TESTS_GATE_H_

#include <atomic>

namespace quern::test {

// Stops the first thread that comes, until it is opened.
class Gate {
 public:
  void Pass() {
    if (reached_.exchange(true)) return;
    reached_.notify_all();
    open_.wait(false);
  }
  void AwaitArrival() const { reached_.wait(false); }
  void Open() {
    open_ = true;
    open_.notify_all();
  }

 private:
  std::atomic<bool> reached_ = false, open_ = false;
};

}  // namespace quern::test

#endif  // QUERN_RUNTIME_TESTS_GATE_H_
