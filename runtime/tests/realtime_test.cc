// Runs as an audio callback makes them.

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

testing::AssertionResult IsRealTime(const std::function<void()>& call) {
  const Usage usage = UsageOf(call);
  if (usage.allocations + usage.locks + usage.system_calls == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << usage.allocations << " allocations, " << usage.locks
                                     << " locks, " << usage.system_calls << " system calls";
}

// Keeps an engine and its threads busy with new shapes.
std::jthread KeepCompiling(const Engine& engine, std::atomic<int>& compiled) {
  return std::jthread([&](const std::stop_token& stop) {
    Instance instance(Program(engine, Network()));
    for (; !stop.stop_requested(); ++compiled) {
      instance.SetInput("x", {QUERN_FLOAT32, {1, 3, 8, 8 + compiled % 100}});
      instance.Prepare();
    }
  });
}

TEST(RealTime, TheMeterSeesWhatItLooksFor) {
  if (!CanCountSystemCalls()) GTEST_SKIP() << "only operator new is counted here";
  Instance instance(Program(Engine(), Network()));
  instance.SetInput("x", {QUERN_FLOAT32, {1, 3, 8, 8}});
  const Usage usage = UsageOf([&] { instance.Prepare(); });
  EXPECT_GT(usage.allocations, 0);
  EXPECT_GT(usage.locks, 0);
  EXPECT_GT(usage.system_calls, 0);
}

TEST(RealTime, FailsRatherThanCompileOrWait) {
  const Floats x = Random({3, 64, 64});
  Instance instance(Program(Engine(Options{{"threads", "2"}}), Network()));
  instance.SetInput("x", {x, {1, 3, 64, 64}});
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "prepare the instance", instance.RunRealtime());
  instance.Prepare();
  EXPECT_TRUE(IsRealTime([&] { instance.RunRealtime(); }));
  EXPECT_TRUE(Near(FloatsOf(instance.Output()), Expected(Network(), x, {1, 3, 64, 64})));

  Instance remote(Program(Engine(OptionsFor("remote")), Network()));
  EXPECT_FAILS(QUERN_UNSUPPORTED, R"(target "remote" cannot)", remote.RunRealtime());
}

TEST(RealTime, TakesAnyBranchThatWasPreparedAndKeepsState) {
  Instance instance(Program(Engine(), Load(FilterModel())));
  instance.Tie("next", "state");
  const Floats up = {4, 4}, down = {-8, -8};
  Floats y(2);
  instance.SetOutput("y", {y, {2}});
  instance.SetInput("x", {up, {2}});
  instance.Prepare();
  instance.SetInput("x", {down, {2}});
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "prepare the instance", instance.RunRealtime());
  instance.Prepare();

  float seen[4];
  EXPECT_TRUE(IsRealTime([&] {
    for (int run = 0; run < 4; ++run) {
      if (run == 3) instance.ResetState("state");
      instance.SetInput("x", {run == 1 ? down : up, {2}});
      instance.SetOutput("y", {y, {2}});
      instance.RunRealtime();
      seen[run] = instance.Output("y").elements<float>()[0];
    }
  }));
  EXPECT_EQ(Floats(seen, seen + 4), (Floats{4, 6, 1, 4}));
}

TEST(RealTime, RunsALoopOfNoMoreTripsThanWerePrepared) {
  Instance instance(Program(Engine(), Load(LoopModel())));
  const Floats x = {1, 2}, limit = {1000};
  int64_t trips = 5;
  instance.SetInput("trips", {QUERN_INT64, {}, &trips});
  instance.SetInput("limit", {limit, {}});
  instance.SetInput("x", {x, {2}});
  instance.Prepare();
  EXPECT_TRUE(IsRealTime([&] {
    for (trips = 5; trips > 0; --trips) instance.RunRealtime();
  }));
  EXPECT_EQ(FloatsOf(instance.Output("sum")), (Floats{2, 4}));
  trips = 100;
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "prepare the instance", instance.RunRealtime());
}

TEST(RealTime, DrawsRandomNumbers) {
  Instance instance(Program(Engine(), Load(RandomLoopModel(false))));
  const int64_t trips = 4;
  instance.SetInput("trips", {QUERN_INT64, {}, &trips});
  instance.Prepare();
  EXPECT_TRUE(IsRealTime([&] { instance.RunRealtime(); }));
  const Floats first = FloatsOf(instance.Output());
  EXPECT_TRUE(IsRealTime([&] { instance.RunRealtime(); }));
  EXPECT_NE(FloatsOf(instance.Output()), first);
}

// One of Silero's voice detectors, listening to a hum whose pitch is its own.
class Listener {
 public:
  Listener(const Program& program, int pitch) : instance(program), pitch_(pitch) {
    instance.SetInput("input", {samples_, {1, kSamples}});
    instance.SetInput("sr", {QUERN_INT64, {}, &kRate});
  }

  void Hear(int chunk) {
    for (int i = 0; i < kSamples; ++i) {
      const float phase = (chunk * 512 + i) * (100.0f + 9 * pitch_) / kRate;
      samples_[i] = (phase - std::floor(phase) - 0.5f) * std::sin(phase / 7);
    }
  }
  float Voice() const { return instance.Output("output").elements<float>()[0]; }

  Instance instance;

 private:
  static constexpr int kSamples = 576;
  static constexpr int64_t kRate = 16000;

  int pitch_;
  Floats samples_ = Floats(kSamples);
};

TEST(RealTime, ManySileroStreamsRunWhileAnotherThreadCompiles) {
  const char* const folder = std::getenv("QUERN_TEST_DATA");
  if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "QUERN_TEST_DATA is not set";
  constexpr int kStreams = kSanitized ? 4 : 32, kChunks = 6;
  const Graph graph(std::string(folder) + "/models/silero_vad/model.onnx");

  // The answers are the reference evaluator's, with the state carried by hand.
  const Program reference(Engine(OptionsFor("reference")), graph);
  Floats expected;
  for (int stream = 0; stream < kStreams; ++stream) {
    Listener listener(reference, stream);
    Floats state(2 * 128);
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      listener.Hear(chunk);
      listener.instance.SetInput("state", {state, {2, 1, 128}});
      listener.instance.Run();
      state = FloatsOf(listener.instance.Output("stateN"));
      expected.push_back(listener.Voice());
    }
  }

  const Engine engine(Options{{"threads", "2"}});
  const Program program(engine, graph);
  std::vector<Listener> listeners;
  for (int stream = 0; stream < kStreams; ++stream) {
    Instance& instance = listeners.emplace_back(program, stream).instance;
    instance.Tie("stateN", "state");
    instance.Prepare();
  }
  std::atomic<int> compiled = 0;
  const std::jthread compiler = KeepCompiling(engine, compiled);
  Floats voices(expected.size());
  EXPECT_TRUE(IsRealTime([&] {
    do {
      for (Listener& listener : listeners) listener.instance.ResetState("state");
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        for (int stream = 0; stream < kStreams; ++stream) {
          listeners[stream].Hear(chunk);
          listeners[stream].instance.RunRealtime();
          voices[stream * kChunks + chunk] = listeners[stream].Voice();
        }
      }
    } while (compiled < 10);
  }));
  EXPECT_TRUE(Near(voices, expected));
}

}  // namespace
}  // namespace quern::test
