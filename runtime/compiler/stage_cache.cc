#include "runtime/compiler/stage_cache.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/cancellation.h"

namespace quern {
namespace {

// The stages of a family share their weights, but each may have masks and tables of its own shapes.
// Those that were used longest ago go, once all but the newest have this many bytes of such.
constexpr size_t kMostOwnConstantBytes = size_t{64} << 20;

void LogMisfit(const Stage& stage, const StageKey& key, const Host& host) {
  Symbols::Values values;
  const char* node = stage.domain.Check(key.numbers, values);
  if (node == nullptr) node = stage.CheckPlans(values);
  if (node == nullptr) return;
  host.Log(QUERN_LOG_INFO, "compiling a plan for the extents ", ShapeText(key.numbers),
           ", since that for ", ShapeText(stage.domain.example()), " does not serve them",
           *node != '\0' ? " at " : "", node);
}

}  // namespace

CompileResult StageCache::Get(const std::shared_ptr<const Device>& device, const Routine& routine,
                              std::span<const Argument> inputs, Fit fit, const int32_t* cancelled) {
  StageKey key;
  key.Reset(routine.serial);
  key.family.push_back(reinterpret_cast<intptr_t>(device.get()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    size_t place = key.numbers.size();
    key.Append(inputs[i], inputs[i].elements);
    for (const bool varies : routine.varying[i]) {
      if (varies && place < key.numbers.size()) key.free.push_back(place);
      ++place;
    }
  }
  if (!device->plugin().takes_extents()) fit = Fit::kExact;

  Stages family = FamilyOf(key);
  std::shared_ptr<const Stage> oldest;
  for (const std::shared_ptr<const Stage>& stage : family) {
    Symbols::Values values;
    if ((fit == Fit::kAny || stage->domain.is_exact()) && stage->Serves(key.numbers, values) &&
        (oldest == nullptr || stage->serial < oldest->serial)) {
      oldest = stage;
    }
  }

  // What is evicted lives until the new stage is compiled, which finds its packed weights.
  std::shared_ptr<Slot> slot, evicted;
  {
    const os::BriefLock lock(mutex_);
    if (oldest != nullptr) {
      slots_.Find([&](const Slot& each) { return each.stage == oldest; });
      return {oldest};
    }
    // The child of a fork lacks the thread that was compiling, and starts again.
    slot = slots_.Find([&](const Slot& each) {
      return each.key == key && each.fit == fit && !each.mutex.abandoned();
    });
    if (slot == nullptr) evicted = slots_.Insert(slot = std::make_shared<Slot>(key, fit));
  }
  std::unique_lock compiling(slot->mutex, std::defer_lock);
  if (Status status = LockUnlessCancelled(compiling, cancelled); !status.ok()) return {status};
  if (slot->stage != nullptr) return {slot->stage};

  std::vector<const Domain*> earlier;
  for (const std::shared_ptr<const Stage>& stage : family) {
    if (fit == Fit::kAny) earlier.push_back(&stage->domain);
  }
  if (fit == Fit::kExact) key.free.clear();
  if (fit == Fit::kAny && !family.empty()) LogMisfit(*family.front(), key, device->host());
  const CancellationScope scope(cancelled);
  CompileResult result =
      compiler_.Compile(device, routine, inputs, Domain(key.numbers, earlier, key.free));
  if (!result.stage.ok()) return result;
  {
    const os::BriefLock lock(mutex_);
    slot->stage = *result.stage;
  }
  family.insert(family.begin(), *result.stage);
  LimitConstants(family);
  return result;
}

StageCache::Stages StageCache::FamilyOf(const StageKey& key) {
  Stages family;
  const os::BriefLock lock(mutex_);
  for (const std::shared_ptr<Slot>& slot : slots_.entries()) {
    if (slot->stage != nullptr && slot->key.family == key.family) family.push_back(slot->stage);
  }
  return family;
}

void StageCache::LimitConstants(const Stages& family) {
  std::unordered_set<uint64_t> counted;
  size_t bytes = 0;
  for (const std::shared_ptr<const Stage>& stage : family) {
    for (const auto& [id, size] : stage->constants) {
      if (counted.insert(id).second && stage != family.front()) bytes += size;
    }
    if (bytes > kMostOwnConstantBytes) stage->is_dropped = true;
  }
  const os::BriefLock lock(mutex_);
  slots_.EraseIf([](const Slot& slot) { return slot.stage != nullptr && slot.stage->is_dropped; });
}

}  // namespace quern
