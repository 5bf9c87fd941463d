#include "plugins/opencl/plan/schedule.h"

#include <algorithm>
#include <unordered_map>

namespace quern::opencl {

std::vector<int> AssignWaves(std::span<const Launch* const> launches) {
  struct Clear {  // The first waves that conflict with nothing so far.
    int to_read = 0, to_write = 0;
  };
  std::unordered_map<const Storage*, Clear> clear;
  std::vector<int> waves;
  for (const Launch* launch : launches) {
    int wave = 0;
    for (const Argument& argument : launch->arguments) {
      if (const Storage* storage = StorageOf(argument)) {
        const bool writes = std::holds_alternative<Writes>(argument);
        wave = std::max(wave, writes ? clear[storage].to_write : clear[storage].to_read);
      }
    }
    for (const Argument& argument : launch->arguments) {
      if (const Storage* storage = StorageOf(argument)) {
        clear[storage].to_write = std::max(clear[storage].to_write, wave + 1);
        if (std::holds_alternative<Writes>(argument)) clear[storage].to_read = wave + 1;
      }
    }
    waves.push_back(wave);
  }
  return waves;
}

}  // namespace quern::opencl
