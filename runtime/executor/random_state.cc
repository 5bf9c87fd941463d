#include "runtime/executor/random_state.h"

#include <utility>

#include "base/ir/constant.h"
#include "base/os/process.h"

namespace quern {

RandomState::RandomState(std::string_view seed)
    : repeats_(!seed.empty()), seed_(HashedConstantId(std::as_bytes(std::span(seed)))) {}

void RandomState::Reserve(std::span<const RandomDraw> draws) {
  for (const RandomDraw& draw : draws) {
    positions_.try_emplace(draw.generator);
    if (draw.start || repeats_ || entropy_ != nullptr) continue;
    entropy_ = std::make_unique<std::random_device>();
    ChooseSeed();
  }
}

uint64_t RandomState::Advance(const RandomDraw& draw, Variables variables) {
  if (entropy_ != nullptr && fork_count_ != os::ForkCount()) ChooseSeed();
  const uint64_t key[] = {seed_, draw.generator};
  const uint64_t start = draw.start.value_or(HashedConstantId(std::as_bytes(std::span(key))));
  uint64_t& position = positions_.at(draw.generator).current;
  return start + std::exchange(position, position + draw.count.At(variables));
}

void RandomState::Commit() {
  for (auto& [generator, position] : positions_) position.committed = position.current;
}

void RandomState::Rewind() {
  for (auto& [generator, position] : positions_) position.current = position.committed;
}

void RandomState::ChooseSeed() {
  seed_ = std::uniform_int_distribution<uint64_t>()(*entropy_);
  fork_count_ = os::ForkCount();
}

}  // namespace quern
