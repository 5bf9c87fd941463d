#include "base/scratchpad.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace quern {
namespace {

// The pieces of one block that are alive at some step.
class Block {
 public:
  void Expire(int step) {
    while (!by_last_step_.empty() && by_last_step_.begin()->first < step) {
      ends_.erase(by_last_step_.begin()->second);
      by_last_step_.erase(by_last_step_.begin());
    }
  }

  // The lowest gap that fits, so that steps keep coming back to memory that is in cache. With very
  // many pieces alive, it gives up looking and takes the end.
  size_t FindRoom(size_t size) const {
    constexpr int kMostGapsTried = 256;
    size_t offset = 0;
    int tried = 0;
    for (const auto& [begin, end] : ends_) {
      if (begin - offset >= size) break;
      if (++tried == kMostGapsTried) return ends_.rbegin()->second;
      offset = end;
    }
    return offset;
  }

  void Take(size_t offset, size_t size, int last_step) {
    ends_[offset] = offset + size;
    by_last_step_.emplace(last_step, offset);
  }

 private:
  std::map<size_t, size_t> ends_;  // By beginning.
  std::multimap<int, size_t> by_last_step_;
};

}  // namespace

PieceId ScratchpadRegistry::Book(std::string name, size_t size, int step) {
  pieces_.push_back({std::move(name), size, step, step});
  return static_cast<PieceId>(pieces_.size() - 1);
}

void ScratchpadRegistry::Use(PieceId piece, int step) {
  pieces_[piece].first_step = std::min(pieces_[piece].first_step, step);
  pieces_[piece].last_step = std::max(pieces_[piece].last_step, step);
}

StatusOr<ScratchpadLayout> ScratchpadRegistry::Arrange(const ScratchpadRules& rules) const {
  // Among pieces first used in one step, the longest-lived goes lowest, to leave the fewest holes.
  std::vector<PieceId> order(pieces_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](PieceId id) {
    return std::pair(pieces_[id].first_step, -pieces_[id].last_step);
  });

  ScratchpadLayout layout;
  layout.places.resize(pieces_.size());
  std::vector<Block> blocks;
  for (const PieceId id : order) {
    const Piece& piece = pieces_[id];
    const size_t size =
        (std::max<size_t>(piece.size, 1) + rules.alignment - 1) / rules.alignment * rules.alignment;
    if (size > rules.max_block_size) {
      return Error(QUERN_OUT_OF_MEMORY, "\"", piece.name, "\" needs ", size,
                   " bytes, but the device's largest buffer has ", rules.max_block_size);
    }

    size_t index = rules.pool ? 0 : blocks.size();
    size_t offset = 0;
    for (; index < blocks.size(); ++index) {
      blocks[index].Expire(piece.first_step);
      offset = blocks[index].FindRoom(size);
      if (offset <= rules.max_block_size - size) break;
    }
    if (index == blocks.size()) {
      blocks.emplace_back();
      layout.blocks.push_back(0);
      offset = 0;
    }
    blocks[index].Take(offset, size, piece.last_step);
    layout.blocks[index] = std::max(layout.blocks[index], offset + size);
    layout.places[id] = {index, offset, size};
  }
  return layout;
}

Status ScratchpadRegistry::Refit(const ScratchpadRules& rules,
                                 absl::FunctionRef<size_t(PieceId)> size_of,
                                 ScratchpadLayout& layout) const {
  const bool is_first = layout.places.size() != pieces_.size();
  const auto room = [&](PieceId id) { return is_first ? 0 : layout.places[id].size; };
  bool fits = !is_first;
  for (PieceId id = 0; fits && id < std::ssize(pieces_); ++id) fits = size_of(id) <= room(id);
  if (fits) return OkStatus();

  // With a quarter to spare, a cache that grows by one token a run is laid out 28 times in 1,000.
  ScratchpadRegistry grown = *this;
  for (PieceId id = 0; id < std::ssize(pieces_); ++id) {
    const size_t size = size_of(id), spare = is_first ? 0 : size / 4;
    const size_t roomy = std::max(size, std::min(size + spare, rules.max_block_size / 2));
    grown.pieces_[id].size = size <= room(id) ? room(id) : roomy;
  }
  QUERN_ASSIGN(layout, grown.Arrange(rules));
  return OkStatus();
}

}  // namespace quern
