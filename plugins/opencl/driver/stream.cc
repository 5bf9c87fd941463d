#include "plugins/opencl/driver/stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace quern::opencl {
namespace {

constexpr size_t kMaxPinnedBytes = 256 << 20;
// The device fetches one chunk while the host fills the next.
constexpr size_t kChunkBytes = 1 << 20;

cl_mem MemoryOf(quern_region region) { return static_cast<cl_mem>(region.memory); }

}  // namespace

QueueStream::~QueueStream() {
  if (!queue_.callers || uses_host_memory_) Drain().IgnoreError();
  ReleasePinned();
}

Status QueueStream::Flush() { return Check(context_.cl().clFlush(get()), "submit work"); }

Status QueueStream::Fence() {
  if (!queue_.out_of_order) return OkStatus();
  return Check(context_.cl().clEnqueueBarrierWithWaitList(get(), 0, nullptr, nullptr),
               "enqueue a barrier");
}

Status QueueStream::After(std::span<const cl_event> events) {
  if (events.empty()) return OkStatus();
  return Check(
      context_.cl().clEnqueueBarrierWithWaitList(get(), events.size(), events.data(), nullptr),
      "take the wait list");
}

StatusOr<Event> QueueStream::Mark() {
  const Driver& cl = context_.cl();
  cl_event marker = nullptr;
  QUERN_TRY(Check(cl.clEnqueueMarkerWithWaitList(get(), 0, nullptr, &marker), "enqueue a marker"));
  Event event(cl, marker);
  QUERN_TRY(Flush());
  return event;
}

Status QueueStream::Write(quern_region destination, const void* source, size_t size) {
  return Diagnose(EnqueueWrite(destination, source, size));
}

Status QueueStream::Read(quern_region source, void* destination, size_t size) {
  return Diagnose(EnqueueRead(source, destination, size));
}

Status QueueStream::EnqueueWrite(quern_region destination, const void* source, size_t size) {
  if (size == 0) return OkStatus();
  QUERN_TRY(Fence());
  uses_host_memory_ = true;
  std::byte* const pinned = TakePinned(size);
  const size_t step = pinned != nullptr ? kChunkBytes : size;
  for (size_t at = 0; at < size; at += step) {
    const size_t count = std::min(step, size - at);
    const void* chunk = static_cast<const std::byte*>(source) + at;
    if (pinned != nullptr) chunk = std::memcpy(pinned + at, chunk, count);
    QUERN_TRY(Check(context_.cl().clEnqueueWriteBuffer(get(), MemoryOf(destination), CL_FALSE,
                                                       destination.offset + at, count, chunk, 0,
                                                       nullptr, nullptr),
                    "write to the device"));
  }
  return OkStatus();
}

Status QueueStream::EnqueueRead(quern_region source, void* destination, size_t size) {
  if (size == 0) return OkStatus();
  QUERN_TRY(Fence());
  uses_host_memory_ = true;
  std::byte* const pinned = TakePinned(size);
  QUERN_TRY(Check(context_.cl().clEnqueueReadBuffer(
                      get(), MemoryOf(source), CL_FALSE, source.offset, size,
                      pinned != nullptr ? pinned : destination, 0, nullptr, nullptr),
                  "read from the device"));
  if (pinned != nullptr) pending_reads_.push_back({destination, pinned, size});
  return OkStatus();
}

Status QueueStream::Copy(quern_region destination, quern_region source, size_t size) {
  QUERN_TRY(Fence());
  return Check(context_.cl().clEnqueueCopyBuffer(get(), MemoryOf(source), MemoryOf(destination),
                                                 source.offset, destination.offset, size, 0,
                                                 nullptr, nullptr),
               "copy on the device");
}

void QueueStream::Watch(const std::shared_ptr<FaultFlag>& flag) {
  if (std::ranges::count(watched_, flag) == 0) watched_.push_back(flag);
}

Status QueueStream::Wait() {
  Status status;
  for (const std::shared_ptr<FaultFlag>& flag : watched_) {
    status.Update(Read({flag->buffer.get(), 0}, &flag->raised, sizeof flag->raised));
  }
  if (const Status drained = Drain(); !drained.ok()) status = drained;
  if (status.ok()) {
    for (const PendingRead& read : pending_reads_)
      std::memcpy(read.destination, read.source, read.size);
  }
  pending_reads_.clear();
  // Pinning is slow, and not worth it for a stream that is used once.
  if (status.ok() && ++waits_ > 1) GrowPinned();
  pinned_wanted_ = 0;
  status.Update(CheckFlags());
  return status;
}

// Drivers have no code for a lost device. What they share is that work which they accepted fails,
// and that the queue then takes not even a marker.
Status QueueStream::Diagnose(const Status& status) {
  return status.ok() || Mark().ok() ? status : Lost(status);
}

Status QueueStream::Lost(const Status& symptom) const {
  return Error(QUERN_DEVICE_LOST, "the device \"", context_.device().name,
               "\" is lost: ", symptom.message());
}

Status QueueStream::Drain() {
  const Driver& cl = context_.cl();
  uses_host_memory_ = false;
  const StatusOr<Event> end = Mark();
  cl_event event = end.ok() ? end->get() : nullptr;
  const cl_int code = end.ok() ? cl.clWaitForEvents(1, &event) : CL_SUCCESS;
  if (end.ok() && code == CL_SUCCESS) return OkStatus();

  const cl_int finished = cl.clFinish(get());  // Whatever else, the host's memory must be let go.
  const Status status = end.ok() ? Check(code, "finish the work") : end.status();
  const bool lost = finished != CL_SUCCESS || code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  return lost ? Lost(status) : status;
}

Status QueueStream::CheckFlags() {
  static constexpr cl_int kLowered = 0;
  Status status;
  for (const std::shared_ptr<FaultFlag>& flag : watched_) {
    if (std::exchange(flag->raised, 0) == 0) continue;
    status.Update(flag->failure);
    status.Update(Write({flag->buffer.get(), 0}, &kLowered, sizeof kLowered));
  }
  watched_.clear();
  return status;
}

std::byte* QueueStream::TakePinned(size_t size) {
  if (!context_.capabilities().pinned_transfers) return nullptr;
  const size_t begin = pinned_wanted_;
  pinned_wanted_ += RoundUp(size, 64);
  return pinned_wanted_ <= pinned_.size() ? &pinned_[begin] : nullptr;
}

// A failure only means that transfers stay slow.
void QueueStream::GrowPinned() {
  const size_t size = std::min(std::bit_ceil(pinned_wanted_), kMaxPinnedBytes);
  if (pinned_wanted_ <= pinned_.size() || size <= pinned_.size()) return;
  ReleasePinned();
  pinned_buffer_ = context_.NewBuffer(size, nullptr, CL_MEM_ALLOC_HOST_PTR).value_or(Buffer());
  if (!pinned_buffer_) return;
  void* mapped = context_.cl().clEnqueueMapBuffer(get(), pinned_buffer_.get(), CL_TRUE,
                                                  CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr,
                                                  nullptr, nullptr);
  if (mapped != nullptr) pinned_ = {static_cast<std::byte*>(mapped), size};
}

void QueueStream::ReleasePinned() {
  if (pinned_.empty()) return;
  const Driver& cl = context_.cl();
  cl.clEnqueueUnmapMemObject(get(), pinned_buffer_.get(), pinned_.data(), 0, nullptr, nullptr);
  (queue_.callers ? cl.clFlush : cl.clFinish)(get());
  pinned_ = {};
}

}  // namespace quern::opencl
