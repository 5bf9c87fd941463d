// A plan's working memory. Steps book named pieces in a registry when they are planned, and get
// them from a grantor when they run. Pieces whose lives do not overlap share memory.

#ifndef QUERN_BASE_SCRATCHPAD_H_
#define QUERN_BASE_SCRATCHPAD_H_

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "quern/plugin.h"

namespace quern {

using PieceId = int;

struct ScratchpadRules {
  size_t alignment = 64;
  size_t max_block_size = std::numeric_limits<size_t>::max();
  bool pool = true;  // False gives each piece a block of its own.
};

struct ScratchpadLayout {
  struct Place {
    size_t block = 0, offset = 0, size = 0;
  };

  std::vector<size_t> blocks;  // Their sizes, none of which is 0.
  std::vector<Place> places;   // By PieceId.
};

class ScratchpadRegistry {
 public:
  // A piece that step number `step` uses.
  PieceId Book(std::string name, size_t size, int step);

  // Has the piece keep its contents from its first use to its last, this being one.
  void Use(PieceId piece, int step);

  StatusOr<ScratchpadLayout> Arrange(const ScratchpadRules& rules) const;

  // For pieces whose sizes differ from run to run, and are these now. If they have room in the
  // layout, which is empty at first, it stays and nothing is allocated. Otherwise each piece gets
  // the most that it has needed, and one that has grown gets room to grow further.
  Status Refit(const ScratchpadRules& rules, absl::FunctionRef<size_t(PieceId)> size_of,
               ScratchpadLayout& layout) const;

 private:
  struct Piece {
    std::string name;
    size_t size;
    int first_step, last_step;
  };

  std::vector<Piece> pieces_;
};

class ScratchpadGrantor {
 public:
  ScratchpadGrantor(const ScratchpadLayout& layout, const quern_region* blocks)
      : layout_(layout), blocks_(blocks) {}

  quern_region Get(PieceId piece) const {
    const ScratchpadLayout::Place& place = layout_.places[piece];
    return {blocks_[place.block].memory, blocks_[place.block].offset + place.offset};
  }

 private:
  const ScratchpadLayout& layout_;
  const quern_region* blocks_;
};

}  // namespace quern

#endif  // QUERN_BASE_SCRATCHPAD_H_
