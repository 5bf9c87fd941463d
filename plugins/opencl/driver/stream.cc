#include "plugins/opencl/driver/stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace quern::opencl {
namespace {

constexpr size_t kMaxPinnedBytes = 256 << 20;
// One thread copies at a fraction of the speed of the bus, so several share large transfers. But
// waking them takes as long as copying a chunk.
constexpr size_t kLargeBytes = 256 << 10, kChunkBytes = 1 << 20;
constexpr size_t kPartBytes = 64 << 10;  // The least for a thread that is awake.

cl_mem MemoryOf(quern_region region) { return static_cast<cl_mem>(region.memory); }

}  // namespace

QueueStream::~QueueStream() {
  if (!queue_.callers || uses_host_memory_) Drain().IgnoreError();
  ReleasePinned();
}

Status QueueStream::Flush() {
  QUERN_TRY(SubmitWrites());
  return Check(context_.cl().clFlush(get()), "submit work");
}

Status QueueStream::Fence() {
  QUERN_TRY(SubmitWrites());
  return Barrier();
}

Status QueueStream::Barrier() {
  if (!queue_.out_of_order) return OkStatus();
  return Check(context_.cl().clEnqueueBarrierWithWaitList(get(), 0, nullptr, nullptr),
               "enqueue a barrier");
}

Status QueueStream::After(std::span<const cl_event> events) {
  if (events.empty()) return OkStatus();
  QUERN_TRY(SubmitWrites());
  return Check(
      context_.cl().clEnqueueBarrierWithWaitList(get(), events.size(), events.data(), nullptr),
      "take the wait list");
}

StatusOr<Event> QueueStream::Mark() {
  const Driver& cl = context_.cl();
  QUERN_TRY(SubmitWrites());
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
  cl_mem memory = MemoryOf(destination);
  const auto overwrites = [&](const PendingWrite& write) {
    return write.destination.get() == memory;
  };
  if (std::ranges::any_of(pending_writes_, overwrites)) QUERN_TRY(SubmitWrites());
  uses_host_memory_ = true;
  std::byte* const pinned = TakePinned(size);
  if (pinned == nullptr || size < kLargeBytes) {
    QUERN_TRY(Barrier());
    return WriteNow(memory, destination.offset,
                    pinned != nullptr ? std::memcpy(pinned, source, size) : source, size);
  }
  const size_t chunk = RoundUp(DivideUp(size, std::max<size_t>(size / kChunkBytes, 1)), 64);
  for (size_t at = 0; at < size; at += chunk) {
    pending_writes_.push_back({Buffer::Retain(context_.cl(), memory), destination.offset + at,
                               static_cast<const std::byte*>(source) + at, pinned + at,
                               std::min(chunk, size - at)});
  }
  return OkStatus();
}

Status QueueStream::WriteNow(cl_mem destination, size_t offset, const void* source,
                             size_t size) const {
  return Check(context_.cl().clEnqueueWriteBuffer(get(), destination, CL_FALSE, offset, size,
                                                  source, 0, nullptr, nullptr),
               "write to the device");
}

Status QueueStream::SubmitWrites() {
  if (pending_writes_.empty()) return OkStatus();
  Status status = Barrier();
  if (status.ok()) {
    status = context_.ForEach(pending_writes_.size(), [&](size_t i) {
      const auto& [destination, offset, source, pinned, size] = pending_writes_[i];
      return WriteNow(destination.get(), offset, std::memcpy(pinned, source, size), size);
    });
  }
  pending_writes_.clear();
  return status;
}

Status QueueStream::EnqueueRead(quern_region source, void* destination, size_t size) {
  if (size == 0) return OkStatus();
  QUERN_TRY(Fence());
  uses_host_memory_ = true;
  std::byte* const pinned = TakePinned(size);
  const bool is_large = pinned != nullptr && size >= kLargeBytes;
  cl_event arrival = nullptr;
  QUERN_TRY(
      Check(context_.cl().clEnqueueReadBuffer(get(), MemoryOf(source), CL_FALSE, source.offset,
                                              size, pinned != nullptr ? pinned : destination, 0,
                                              nullptr, is_large ? &arrival : nullptr),
            "read from the device"));
  if (pinned != nullptr) {
    pending_reads_.push_back({destination, pinned, size, Event(context_.cl(), arrival)});
  }
  return OkStatus();
}

// The host empties pinned memory while the device fills more. A failure is left for Drain to find.
void QueueStream::DeliverEarly() {
  size_t total = 0;
  for (const PendingRead& read : pending_reads_) total += read.size;
  const size_t threads = total > kChunkBytes ? context_.host().threads() : 1;
  const auto deliver = [&](const PendingRead& read) {
    const size_t parts = std::clamp<size_t>(read.size / kPartBytes, 1, threads);
    context_.host().ParallelFor(parts, [&](size_t i) {
      const size_t part = read.size / parts, at = i * part;
      std::memcpy(static_cast<std::byte*>(read.destination) + at, read.source + at,
                  i + 1 < parts ? part : read.size - at);
    });
  };
  auto next = pending_reads_.begin();
  for (auto read = next; read != pending_reads_.end(); ++read) {
    cl_event arrival = read->arrival.get();
    if (arrival == nullptr) continue;
    if (context_.cl().clWaitForEvents(1, &arrival) != CL_SUCCESS) break;
    for (; next <= read; ++next) deliver(*next);
  }
  pending_reads_.erase(pending_reads_.begin(), next);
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
  DeliverEarly();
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

// Pinning takes as long as many runs, so a decoder's cache gets room to grow. A failure only means
// that transfers stay slow.
void QueueStream::GrowPinned() {
  const size_t size = std::min(2 * pinned_wanted_, kMaxPinnedBytes);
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
