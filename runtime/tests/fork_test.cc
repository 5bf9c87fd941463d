// A child that is forked while another thread is in the library.

#include <unistd.h>

#include <atomic>
#include <functional>
#include <latch>
#include <optional>
#include <thread>

#include "runtime/tests/harness.h"

namespace quern::test {
namespace {

// A child that hangs is ended by the alarm.
void ExpectInChild(const std::function<bool()>& check) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((alarm(10), _exit(check() ? 0 : 1)), testing::ExitedWithCode(0), "");
}

// (x) -> x, through an operator that stops the first thread to compile it, or to run it.
struct Stopper {
  enum Phase { kCompiling, kRunning };

  void Reach(Phase now) {
    if (now != phase || has_stopped.exchange(true)) return;
    stopped.count_down();
    resumed.wait();
  }

  Graph MakeGraph() {
    const quern_operator stop = {
        sizeof(stop), "my::Stop", this,
        [](void* self, const quern_node*, const quern_tensor_type* in, auto* out) -> quern_error* {
          static_cast<Stopper*>(self)->Reach(kCompiling);
          *out = *in;
          return nullptr;
        },
        [](void* self, const quern_node*, auto* in, auto* out) -> quern_error* {
          static_cast<Stopper*>(self)->Reach(kRunning);
          *static_cast<float*>(out[0]->data) = *static_cast<float*>(in[0]->data);
          return nullptr;
        }};
    const quern_operator* const operators[] = {&stop};
    const quern_load_args args = {sizeof(args), 1, operators, nullptr, 0, 0, nullptr, nullptr};
    Builder b(&args);
    b.Output("y", b.Op("my::Stop", {b.Input("x", QUERN_FLOAT32, {-1})}));
    return b.Finish();
  }

  const Phase phase;
  std::atomic<bool> has_stopped = false;
  std::latch stopped{1}, resumed{1};
};

TEST(Fork, AChildCompilesWhatAnotherThreadWasCompiling) {
  Stopper stopper = {Stopper::kCompiling};
  const Program program(Engine(OptionsFor("cpu")), stopper.MakeGraph());
  const auto run = [&] {
    Instance instance(program);
    return Apply(instance, {3}, {1}) == Floats{3};
  };
  const std::jthread other([&] { EXPECT_TRUE(run()); });
  stopper.stopped.wait();
  ExpectInChild(run);
  stopper.resumed.count_down();
}

TEST(Fork, AChildIsRefusedTheScratchpadThatAnotherThreadWasUsing) {
  Stopper stopper = {Stopper::kRunning};
  const Program program(Engine(OptionsFor("cpu")), stopper.MakeGraph());
  std::optional<Instance> mine(program), theirs(program);
  for (const auto* each : {&mine, &theirs}) {
    Check(quern_instance_share_scratchpad((*each)->get(), nullptr));
  }
  const std::jthread other([&] { EXPECT_EQ(Apply(*theirs, {3}, {1}), Floats{3}); });
  stopper.stopped.wait();
  ExpectInChild([&] {
    const bool refused =
        Fails(QUERN_FAILED_PRECONDITION, "forked", [&] { Apply(*mine, {3}, {1}); });
    mine.reset();
    theirs.reset();
    Instance fresh(program);
    return refused && Apply(fresh, {3}, {1}) == Floats{3};
  });
  stopper.resumed.count_down();
}

}  // namespace
}  // namespace quern::test
