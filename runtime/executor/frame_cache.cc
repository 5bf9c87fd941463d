#include "runtime/executor/frame_cache.h"

#include <algorithm>

namespace quern {
namespace {

const std::byte* DecidingElements(const Routine& routine, size_t index, const TensorRef& input) {
  return routine.deciding[index] ? input.host_address() : nullptr;
}

}  // namespace

StatusOr<std::shared_ptr<Frame>> FrameCache::Get(const Routine& routine,
                                                 std::span<const TensorRef* const> inputs,
                                                 std::span<Result* const> outputs, Use use) {
  key_.Reset(routine.serial);
  for (size_t i = 0; i < inputs.size(); ++i) {
    key_.Append(*inputs[i], DecidingElements(routine, i, *inputs[i]));
    key_.family.push_back(inputs[i]->side);
  }
  for (const Result* output : outputs) key_.family.push_back(output->side);

  const Fit fit = use == Use::kRun ? Fit::kAny : Fit::kExact;
  const auto is_ready = [&](const Entry& entry) {
    return entry.key == key_ && (fit == Fit::kAny || entry.frame->stage().domain.is_exact());
  };
  if (const auto prepared = prepared_.Find(is_ready)) return prepared->frame;
  std::shared_ptr<Entry> entry = others_.Find(is_ready);
  if (entry == nullptr && fit == Fit::kAny) {
    QUERN_ASSIGN(entry, FindAndResize());
  }
  if (entry != nullptr && use != Use::kPrepare) return entry->frame;

  if (entry == nullptr) {
    QUERN_ASSIGN(entry, Create(routine, inputs, outputs, fit));
  }
  const auto is_dropped = [](const Entry& each) -> bool { return each.frame->stage().is_dropped; };
  const auto evicted = (use == Use::kPrepare ? prepared_ : others_).Insert(entry);
  if (evicted != nullptr || others_.Find(is_dropped) != nullptr) QUERN_TRY(queue_.Drain());
  others_.EraseIf(is_dropped);
  return entry->frame;
}

// The oldest, as StageCache chooses.
StatusOr<std::shared_ptr<FrameCache::Entry>> FrameCache::FindAndResize() {
  const Entry* oldest = nullptr;
  for (const std::shared_ptr<Entry>& entry : others_.entries()) {
    const Stage& stage = entry->frame->stage();
    Symbols::Values values;
    if (entry->key.family == key_.family &&
        (oldest == nullptr || stage.serial < oldest->frame->stage().serial) &&
        stage.Serves(key_.numbers, values)) {
      oldest = entry.get();
    }
  }
  if (oldest == nullptr) return nullptr;
  QUERN_TRY(queue_.MayAllocate());
  std::shared_ptr<Entry> entry = others_.Find([&](const Entry& each) { return &each == oldest; });
  entry->key.numbers.clear();  // After a failure, it is ready for none.
  QUERN_TRY(entry->frame->Resize(key_.numbers));
  entry->key.numbers = key_.numbers;
  return entry;
}

StatusOr<std::shared_ptr<FrameCache::Entry>> FrameCache::Create(
    const Routine& routine, std::span<const TensorRef* const> inputs,
    std::span<Result* const> outputs, Fit fit) {
  QUERN_TRY(queue_.MayAllocate());
  std::vector<Argument> arguments;
  std::vector<Side> sides;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back({*inputs[i], DecidingElements(routine, i, *inputs[i])});
    sides.push_back(inputs[i]->side);
  }
  for (const Result* output : outputs) sides.push_back(output->side);

  CompileResult result = stages_.Get(queue_.device(), routine, arguments, fit, cancelled_);
  device_failed_ = result.device_failed;
  QUERN_ASSIGN(std::shared_ptr<const Stage> stage, std::move(result.stage));
  random_.Reserve(stage->wiring.draws);
  QUERN_ASSIGN(std::shared_ptr<Frame> frame,
               Frame::Create(std::move(stage), std::move(sides), queue_));
  QUERN_TRY(frame->Resize(key_.numbers));
  return std::make_shared<Entry>(Entry{key_, std::move(frame)});
}

}  // namespace quern
