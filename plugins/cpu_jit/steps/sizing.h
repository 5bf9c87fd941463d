// The extents of one run, and what a step needs to lay out its work for them.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_SIZING_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_SIZING_H_

#include <cstdint>
#include <utility>

#include "base/ir/extent.h"
#include "base/ir/window.h"
#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

// What a step needs in the scratchpad while it runs, in bytes.
struct Workspace {
  // Both return where the piece starts, 64-byte aligned: the first in each thread's part.
  int64_t BookPerThread(int64_t bytes) {
    return std::exchange(per_thread, per_thread + RoundUp(bytes, 64));
  }
  int64_t BookShared(int64_t bytes) { return std::exchange(shared, shared + RoundUp(bytes, 64)); }

  int64_t shared = 0;
  int64_t per_thread = 0;
};

// Without variables, extents have their hints.
inline int64_t ValueOf(Extent extent, Variables variables) {
  return variables.empty() ? extent.hint() : extent.At(variables);
}

class Sizing {
 public:
  Sizing(const Machine& machine, int threads, Variables variables = {})
      : machine(machine), threads(threads), variables_(variables) {}

  int64_t operator()(Extent extent) {
    varies_ |= extent.varies();
    return ValueOf(extent, variables_);
  }
  void Resize(auto&... parts) { (parts.Resize(*this), ...); }

  // Whether any extent that it has been asked for varies.
  bool varies() const { return varies_; }

  // How many threads this many multiply-adds can keep busy for longer than it takes to wake them.
  int64_t ThreadsFor(int64_t multiply_adds) const;

  const Machine machine;
  const int64_t threads;
  Workspace workspace;

 private:
  Variables variables_;
  bool varies_ = false;
};

// ---- Each of these is its plain form at the last Resize, and at first the hints.

class Size {
 public:
  Size(Extent extent) : extent_(extent), value_(extent.hint()) {}

  void Resize(Sizing& sizing) { value_ = sizing(extent_); }
  operator int64_t() const { return value_; }
  Extent extent() const { return extent_; }

 private:
  Extent extent_;
  int64_t value_;
};

struct SizedSplit {
  SizedSplit(const ExtentSplit& split)
      : outer(split.outer), extent(split.extent), inner(split.inner) {}

  void Resize(Sizing& sizing) { sizing.Resize(outer, extent, inner); }

  Size outer, extent, inner;
};

struct SizedShape : Shape {
  SizedShape(Extents extents = {})
      : Shape(extents.hints()), varies(extents.varies()), extents(std::move(extents)) {}

  void Resize(Sizing& sizing);

  bool varies;  // Without this, most of a Resize would wait for extents that are not in cache.
  Extents extents;
};

struct SizedWindow : Window {
  SizedWindow(const VaryingWindow& extents) : Window(HintOf(extents)), extents(extents) {}

  void Resize(Sizing& sizing);

  VaryingWindow extents;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_SIZING_H_
