#include "runtime/executor/frame_cache.h"

namespace quern {
namespace {

const std::byte* DecidingElements(const Routine& routine, size_t index, const TensorRef& input) {
  return routine.deciding[index] ? input.host_address() : nullptr;
}

}  // namespace

StatusOr<std::shared_ptr<Frame>> FrameCache::Get(const Routine& routine,
                                                 std::span<const TensorRef* const> inputs,
                                                 std::span<Result* const> outputs, bool prepares) {
  key_.assign(1, routine.serial);
  for (size_t i = 0; i < inputs.size(); ++i) {
    AppendToKey(*inputs[i], DecidingElements(routine, i, *inputs[i]), key_);
    key_.push_back(inputs[i]->side);
  }
  for (const Result* output : outputs) key_.push_back(output->side);
  if (std::shared_ptr<Frame> frame = prepared_.Find(key_)) return frame;
  std::shared_ptr<Frame> frame = others_.Find(key_);
  if (frame != nullptr && !prepares) return frame;

  if (frame == nullptr) {
    QUERN_ASSIGN(frame, Create(routine, inputs, outputs));
  }
  RecentlyUsed<Frame>& frames = prepares ? prepared_ : others_;
  frames.Insert(key_, frame);
  if (const std::shared_ptr<Frame> evicted = frames.Evict()) QUERN_TRY(queue_.Drain());
  return frame;
}

StatusOr<std::shared_ptr<Frame>> FrameCache::Create(const Routine& routine,
                                                    std::span<const TensorRef* const> inputs,
                                                    std::span<Result* const> outputs) {
  QUERN_TRY(queue_.MayAllocate());
  std::vector<Argument> arguments;
  std::vector<Side> sides;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back({*inputs[i], DecidingElements(routine, i, *inputs[i])});
    sides.push_back(inputs[i]->side);
  }
  for (const Result* output : outputs) sides.push_back(output->side);

  CompileResult result = stages_.Get(queue_.device(), routine, arguments, cancelled_);
  device_failed_ = result.device_failed;
  QUERN_ASSIGN(std::shared_ptr<const Stage> stage, std::move(result.stage));
  random_.Reserve(stage->wiring.draws);
  return Frame::Create(std::move(stage), std::move(sides), queue_);
}

}  // namespace quern
