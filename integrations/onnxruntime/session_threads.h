// Runs quern's parallel loops on the session's threads.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_SESSION_THREADS_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_SESSION_THREADS_H_

#include <cstddef>
#include <utility>

#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

// ONNX Runtime lends its threads only through the context of a node that is being computed. While
// this lives, the calling thread's loops go to that context; other loops run on their caller alone.
class SessionThreads {
 public:
  explicit SessionThreads(const OrtKernelContext* context)
      : outer_(std::exchange(current, context)) {}
  SessionThreads(const SessionThreads&) = delete;
  ~SessionThreads() { current = outer_; }

  // For quern_callbacks.
  static void ParallelFor(void* /*unused*/, size_t count, void (*task)(void*, size_t),
                          void* argument) {
    const OrtKernelContext* context = current;
    const SessionThreads nested(nullptr);  // ONNX Runtime forbids a loop within a loop.
    if (context != nullptr &&
        Ort::Status(Ort::GetApi().KernelContext_ParallelFor(context, task, count, 0, argument))
            .IsOK()) {
      return;
    }
    for (size_t index = 0; index < count; ++index) task(argument, index);
  }

 private:
  static inline thread_local const OrtKernelContext* current = nullptr;

  const OrtKernelContext* const outer_;
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_SESSION_THREADS_H_
