// Instances.

#include "runtime/executor/instance.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/os/process.h"
#include "runtime/capi/background_thread.h"
#include "runtime/capi/handles.h"

struct quern_instance {
  std::unique_ptr<quern::Instance> instance;
  std::shared_ptr<quern::Scratchpad> default_scratchpad;
  std::atomic<uint32_t> user = 0;  // The process that has a call under way, if any.
  std::atomic<bool> released = false;
  quern::BackgroundThread background;
};

using quern::CallersTensor;
using quern::Error;
using quern::Guard;
using quern::Instance;
using quern::OkStatus;
using quern::Status;
using quern::StatusOr;

namespace {

uint32_t ThisProcess() { return quern::os::ForkCount() + 1; }

Status Claim(quern_instance* instance) {
  QUERN_REQUIRE(instance);
  uint32_t nobody = 0;
  if (instance->user.compare_exchange_strong(nobody, ThisProcess())) return OkStatus();
  return Error(QUERN_FAILED_PRECONDITION,
               "the instance is in use on another thread; give each thread its own");
}

void Yield(quern_instance* instance) { instance->user.store(0, std::memory_order_release); }

// A new run ignores an earlier cancellation, unless the instance is being released.
Status BeginRun(quern_instance& instance) {
  instance.instance->SetCancelled(false);
  return instance.released ? Error(QUERN_CANCELLED, "the instance is being released") : OkStatus();
}

template <typename Body>
quern_error* Use(quern_instance* instance, Body body) {
  return Guard([&] {
    QUERN_TRY(Claim(instance));
    const absl::Cleanup yield = [&] { Yield(instance); };
    const quern::os::ScopedFloatMode mode;
    return body(*instance->instance);
  });
}

template <typename Body>
quern_error* UseToRun(quern_instance* instance, Body body) {
  return Use(instance, [&](Instance& self) {
    QUERN_TRY(BeginRun(*instance));
    return body(self);
  });
}

// For a call whose tensor may be NULL.
template <typename Body>
quern_error* UseWith(quern_instance* instance, const quern_tensor* tensor, Body body) {
  return Use(instance, [&](Instance& self) {
    if (tensor == nullptr) return body(self, nullptr);
    QUERN_ASSIGN(const CallersTensor given, quern::ReadTensor(tensor));
    return body(self, &given);
  });
}

quern_error* Describe(quern_instance* instance,
                      StatusOr<const quern_tensor*> (Instance::*get)(const char*), const char* name,
                      const quern_tensor** out_tensor) {
  if (out_tensor != nullptr) *out_tensor = nullptr;
  return Use(instance, [&](Instance& self) {
    QUERN_REQUIRE(out_tensor);
    QUERN_ASSIGN(*out_tensor, (self.*get)(name));
    return OkStatus();
  });
}

Status RunToEnd(Instance& instance) {
  QUERN_TRY(instance.Start());
  return instance.Wait();
}

}  // namespace

quern_error* quern_instance_create(quern_program* program, quern_instance** out_instance) {
  return quern::Create(out_instance, [&]() -> StatusOr<quern_instance*> {
    QUERN_REQUIRE(program);
    auto handle = std::make_unique<quern_instance>();
    QUERN_ASSIGN(handle->instance, Instance::Create(program->program));
    handle->default_scratchpad = program->default_scratchpad;
    return handle.release();
  });
}

void quern_instance_release(quern_instance* instance) {
  if (instance == nullptr) return;
  instance->released = true;
  quern_instance_cancel(instance);
  instance->background.Wait();
  while (instance->user == ThisProcess()) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  // After a fork in the midst of a call, its state is inconsistent, so it is leaked.
  if (instance->user == 0) delete instance;
}

quern_error* quern_instance_set_input(quern_instance* instance, const char* name,
                                      const quern_tensor* tensor) {
  return UseWith(instance, tensor, [&](Instance& self, const CallersTensor* given) {
    QUERN_REQUIRE(tensor);
    return self.SetInput(name, *given);
  });
}

quern_error* quern_instance_set_output(quern_instance* instance, const char* name,
                                       const quern_tensor* tensor) {
  return UseWith(instance, tensor, [&](Instance& self, const CallersTensor* given) {
    return self.SetOutput(name, given);
  });
}

quern_error* quern_instance_get_output(quern_instance* instance, const char* name,
                                       const quern_tensor** out_tensor) {
  return Describe(instance, &Instance::GetOutput, name, out_tensor);
}

quern_error* quern_instance_prepare(quern_instance* instance) {
  return UseToRun(instance, [](Instance& self) { return self.Prepare(); });
}

quern_error* quern_instance_infer_shapes(quern_instance* instance) {
  return UseToRun(instance, [](Instance& self) { return self.InferShapes(); });
}

quern_error* quern_instance_run(quern_instance* instance) { return UseToRun(instance, RunToEnd); }

quern_error* quern_instance_start(quern_instance* instance) {
  return UseToRun(instance, [](Instance& self) { return self.Start(); });
}

quern_error* quern_instance_wait(quern_instance* instance) {
  if (instance != nullptr) instance->background.Wait();
  return Use(instance, [](Instance& self) { return self.Wait(); });
}

quern_error* quern_instance_run_realtime(quern_instance* instance) {
  return UseToRun(instance, [](Instance& self) { return self.RunInRealTime(); });
}

quern_error* quern_instance_run_async(quern_instance* instance,
                                      void (*done)(void* context, const quern_error* error),
                                      void* context) {
  return Guard([&] {
    QUERN_REQUIRE(done);
    QUERN_TRY(Claim(instance));
    absl::Cleanup yield = [&] { Yield(instance); };
    QUERN_TRY(BeginRun(*instance));
    const quern::os::ScopedFloatMode mode;  // For the thread to inherit.
    instance->background.Post([=] {
      quern_error* error = Guard([&] { return RunToEnd(*instance->instance); });
      Yield(instance);
      done(context, error);
      quern_error_release(error);
    });
    std::move(yield).Cancel();
    return OkStatus();
  });
}

void quern_instance_cancel(quern_instance* instance) {
  if (instance != nullptr) instance->instance->SetCancelled(true);
}

void* quern_instance_stream(quern_instance* instance) {
  return instance != nullptr ? instance->instance->Stream() : nullptr;
}

quern_error* quern_instance_axes(quern_instance* instance, const quern_axis* const** out_axes,
                                 size_t* out_count) {
  return Use(instance, [&](Instance& self) {
    QUERN_REQUIRE(out_axes);
    QUERN_REQUIRE(out_count);
    QUERN_ASSIGN(const std::span<const quern_axis* const> axes, self.Axes());
    *out_axes = axes.data();
    *out_count = axes.size();
    return OkStatus();
  });
}

const quern_step* quern_instance_step(quern_instance* instance, size_t index) {
  const quern_step* step = nullptr;
  quern_error_release(Use(instance, [&](Instance& self) {
    step = self.Step(index);
    return OkStatus();
  }));
  return step;
}

quern_error* quern_instance_tie(quern_instance* instance, const char* output, const char* input,
                                const quern_tensor* initial) {
  return UseWith(instance, initial, [&](Instance& self, const CallersTensor* given) {
    return self.Tie(output, input, given);
  });
}

quern_error* quern_instance_set_state(quern_instance* instance, const char* input,
                                      const quern_tensor* tensor) {
  return UseWith(instance, tensor, [&](Instance& self, const CallersTensor* given) {
    return self.SetState(input, given);
  });
}

quern_error* quern_instance_get_state(quern_instance* instance, const char* input,
                                      const quern_tensor** out_tensor) {
  return Describe(instance, &Instance::GetState, input, out_tensor);
}

quern_error* quern_instance_scratchpad_size(quern_instance* instance, size_t* out_size) {
  return UseToRun(instance, [&](Instance& self) {
    QUERN_REQUIRE(out_size);
    QUERN_ASSIGN(*out_size, self.ScratchpadSize());
    return OkStatus();
  });
}

quern_error* quern_instance_set_scratchpad(quern_instance* instance, const quern_tensor* tensor) {
  return UseWith(instance, tensor, [](Instance& self, const CallersTensor* given) {
    return self.SetScratchpad(given);
  });
}

quern_error* quern_instance_share_scratchpad(quern_instance* instance,
                                             quern_scratchpad* scratchpad) {
  return Use(instance, [&](Instance& self) {
    return self.ShareScratchpad(scratchpad != nullptr ? scratchpad->scratchpad
                                                      : instance->default_scratchpad);
  });
}
