#include "plugins/opencl/plan/compiled_graph.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "plugins/opencl/plan/schedule.h"

namespace quern::opencl {
namespace {

bool IsSelected(const Graph& graph, const BuiltStep& step, const std::string& single_kernel) {
  return single_kernel.empty() || std::ranges::any_of(step.nodes, [&](int node) {
           return graph.nodes[node].name == single_kernel;
         });
}

void ListCommands(const Settings& settings, const Graph& graph, const std::vector<BuiltStep>& steps,
                  CompiledGraph& compiled) {
  std::vector<const Launch*> launches;
  for (size_t i = 0; i < steps.size(); ++i) {
    compiled.steps.push_back({steps[i].implementation, steps[i].nodes});
    if (!IsSelected(graph, steps[i], settings.single_kernel)) continue;
    const Candidate& candidate = steps[i].candidate;
    for (size_t j = 0; j < candidate.launches.size(); ++j) {
      const Launch& launch = candidate.launches[j];
      compiled.commands.push_back({(*candidate.dispatches)[j], launch.arguments, launch.global[0],
                                   launch.rounds, launch.is_plain_copy, i,
                                   static_cast<int>(launches.size())});
      launches.push_back(&launch);
    }
  }
  if (!settings.parallel_branches) return;
  const std::vector<int> waves = AssignWaves(launches);
  for (size_t i = 0; i < waves.size(); ++i) compiled.commands[i].wave = waves[i];
  std::ranges::stable_sort(compiled.commands, {}, &CompiledGraph::Command::wave);
}

CompiledGraph::Slot SlotFor(const Capabilities& capabilities, const Storage& storage) {
  // The plan is for the extents at which it fits. A larger one has been checked at its hint alone.
  if (storage.bytes > std::min(capabilities.max_buffer_bytes, kMostIndexedBytes))
    storage.bytes.Fix();
  return {.kind = storage.kind,
          .bytes = static_cast<size_t>(storage.bytes.hint()),
          .sizes = {storage.bytes},
          .index = storage.index,
          .numbers = storage.numbers,
          .failure = storage.failure};
}

// Returns the storage behind each slot.
std::vector<const Storage*> ListSlots(const Capabilities& capabilities, CompiledGraph& compiled) {
  std::vector<const Storage*> storages;
  std::unordered_map<const Storage*, size_t> slot_of;
  for (size_t command = 0; command < compiled.commands.size(); ++command) {
    std::vector<Argument>& arguments = compiled.commands[command].arguments;
    for (size_t argument = 0; argument < arguments.size(); ++argument) {
      const Storage* storage = StorageOf(arguments[argument]);
      if (storage == nullptr) continue;
      if (slot_of.try_emplace(storage, storages.size()).second) {
        storages.push_back(storage);
        compiled.slots.push_back(SlotFor(capabilities, *storage));
      }
      compiled.slots[slot_of[storage]].uses.push_back({command, argument});
      arguments[argument] = Reads();  // Its `fill` would keep the unpacked weights alive.
    }
  }
  return storages;
}

// Temporaries whose lives do not overlap take turns in one slot, which is a whole block. Packing
// them at offsets would need sub-buffers that overlap: NVIDIA's driver is slow to launch kernels on
// those, and may crash when they are released.
void PoolTemporaries(const Capabilities& capabilities, CompiledGraph& compiled) {
  constexpr size_t kMostWaste = 4;     // A tensor leaves a much larger slot to others.
  std::multimap<int, size_t> busy;     // Slots by their last wave.
  std::multimap<size_t, size_t> idle;  // By their size.
  std::vector<CompiledGraph::Slot> slots;
  for (CompiledGraph::Slot& slot : compiled.slots) {  // In the order of their first uses.
    if (slot.kind != Storage::Kind::kTemporary || slot.bytes == 0) {
      slots.push_back(std::move(slot));
      continue;
    }
    const int first = compiled.commands[slot.uses.front().command].wave;
    for (; !busy.empty() && busy.begin()->first < first; busy.erase(busy.begin())) {
      idle.emplace(slots[busy.begin()->second].bytes, busy.begin()->second);
    }
    auto host = idle.lower_bound(slot.bytes);
    if (host == idle.end() || host->first > kMostWaste * slot.bytes) {
      host = host == idle.begin() ? idle.end() : std::prev(host);  // A smaller one grows.
    }
    const size_t place = host == idle.end() ? slots.size() : idle.extract(host).mapped();
    if (place == slots.size()) slots.push_back({Storage::Kind::kTemporary, 0});
    slots[place].bytes = std::max(slots[place].bytes, slot.bytes);
    Extents& sizes = slots[place].sizes;
    if (std::ranges::count(sizes, slot.sizes[0]) == 0) sizes.push_back(slot.sizes[0]);
    slots[place].uses.insert(slots[place].uses.end(), slot.uses.begin(), slot.uses.end());
    busy.emplace(compiled.commands[slot.uses.back().command].wave, place);
  }

  for (CompiledGraph::Slot& slot : slots) {
    if (slot.kind != Storage::Kind::kTemporary || slot.bytes == 0) continue;
    slot.index = static_cast<int>(compiled.blocks.size());
    compiled.blocks.push_back(BlockSize(capabilities, slot.bytes));
  }
  compiled.slots = std::move(slots);
}

}  // namespace

size_t CompiledGraph::Slot::BytesAt(Variables variables) const {
  int64_t most = 0;
  for (const Extent size : sizes) most = std::max(most, size.At(variables));
  return most;
}

// A block may be handed over less aligned than a sub-buffer must be, so it has room to move up.
// One that is as large as a buffer can be starts its buffer, and needs none.
size_t BlockSize(const Capabilities& capabilities, size_t bytes) {
  return std::min(bytes + capabilities.buffer_alignment,
                  std::max(bytes, capabilities.max_buffer_bytes));
}

StatusOr<CompiledGraph> MakeCompiledGraph(const Context& context, Constants& constants,
                                          const Graph& graph, const std::vector<BuiltStep>& steps) {
  CompiledGraph compiled;
  ListCommands(context.settings(), graph, steps, compiled);
  const std::vector<const Storage*> storages = ListSlots(context.capabilities(), compiled);
  QUERN_TRY(context.ForEach(storages.size(), [&](size_t i) {
    if (storages[i]->kind != Storage::Kind::kConstant) return OkStatus();
    QUERN_ASSIGN(compiled.slots[i].constant, constants.Get(*storages[i]));
    return OkStatus();
  }));
  if (context.settings().memory_pool) PoolTemporaries(context.capabilities(), compiled);
  return compiled;
}

}  // namespace quern::opencl
