#ifndef QUERN_PLUGINS_OPENCL_DRIVER_STREAM_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_STREAM_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/backend.h"
#include "plugins/opencl/driver/context.h"

namespace quern::opencl {

// An int on the device, which a kernel sets when it finds its input invalid.
struct FaultFlag {
  Buffer buffer;
  Status failure;
  cl_int raised = 0;
};

// An instance's queue. Nothing in it blocks but Wait and its end.
class QueueStream final : public Stream {
 public:
  QueueStream(const Context& context, Queue queue) : context_(context), queue_(std::move(queue)) {}
  ~QueueStream() override;

  Status Write(quern_region destination, const void* source, size_t size) override;
  Status Read(quern_region source, void* destination, size_t size) override;
  Status Wait() override;

  cl_command_queue get() const { return queue_.handle.get(); }
  bool out_of_order() const { return queue_.out_of_order; }

  Status Flush();
  // Large writes wait for what follows them, so that all threads can copy for them at once. The
  // functions here call this; so must whoever enqueues by get().
  Status SubmitWrites();
  // What is enqueued next starts after all that came before.
  Status Fence();
  // What is enqueued next starts after `events`.
  Status After(std::span<const cl_event> events);
  // An event that completes when all that came before has.
  StatusOr<Event> Mark();
  Status Copy(quern_region destination, quern_region source, size_t size);
  // Has the next Wait fail if the flag is raised by then.
  void Watch(const std::shared_ptr<FaultFlag>& flag);
  // Turns a failure to enqueue into QUERN_DEVICE_LOST, if that is its cause.
  Status Diagnose(const Status& status);

 private:
  struct PendingWrite {
    Buffer destination;
    size_t offset;
    const std::byte* source;
    std::byte* pinned;
    size_t size;
  };
  struct PendingRead {
    void* destination;
    const std::byte* source;
    size_t size;
    Event arrival;  // Only for a large one.
  };

  Status EnqueueWrite(quern_region destination, const void* source, size_t size);
  Status WriteNow(cl_mem destination, size_t offset, const void* source, size_t size) const;
  Status EnqueueRead(quern_region source, void* destination, size_t size);
  void DeliverEarly();
  Status Barrier();
  std::byte* TakePinned(size_t size);
  void GrowPinned();
  void ReleasePinned();
  Status Drain();
  Status Lost(const Status& symptom) const;
  Status CheckFlags();

  const Context& context_;
  Queue queue_;
  bool uses_host_memory_ = false;  // Some enqueued command does.
  std::vector<std::shared_ptr<FaultFlag>> watched_;

  // A GPU reaches pinned memory directly and without blocking, so transfers go through some.
  Buffer pinned_buffer_;
  std::span<std::byte> pinned_;
  size_t pinned_wanted_ = 0;  // Since the last Wait; what did not fit went the slow way.
  size_t waits_ = 0;
  std::vector<PendingWrite> pending_writes_;
  std::vector<PendingRead> pending_reads_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_STREAM_H_
