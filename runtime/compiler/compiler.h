// The way from a routine to a stage: specialise and lower, optimise, partition, and have the
// plugins compile.

#ifndef QUERN_RUNTIME_COMPILER_COMPILER_H_
#define QUERN_RUNTIME_COMPILER_COMPILER_H_

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/layout.h"
#include "runtime/compiler/routine.h"
#include "runtime/compiler/stage.h"
#include "runtime/engine/engine.h"

namespace quern {

struct CompileResult {
  StatusOr<std::shared_ptr<const Stage>> stage;
  bool device_failed = false;  // The failure is the device's own, which another might not have.
};

// Safe to use from several threads at once. It heeds the calling thread's CancellationScope.
class Compiler {
 public:
  static StatusOr<Compiler> Create(std::shared_ptr<Engine> engine, CustomOperators custom);

  CompileResult Compile(const std::shared_ptr<const Device>& device, const Routine& routine,
                        std::span<const Argument> inputs, Domain domain) const;

 private:
  Compiler(std::shared_ptr<Engine> engine, CustomOperators custom,
           std::shared_ptr<const Device> reference)
      : engine_(std::move(engine)), custom_(std::move(custom)), reference_(std::move(reference)) {}

  // As the oracle, the reference evaluator gets the graph as the model has it.
  bool IsOracle() const { return engine_->options().Text("target") == "reference"; }

  StatusOr<Specialised> BuildGraph(const Device& device, const Routine& routine,
                                   std::span<const Argument> inputs) const;
  std::vector<std::shared_ptr<const Device>> FallbacksOf(const Device& device) const;

  std::shared_ptr<Engine> engine_;
  CustomOperators custom_;
  std::shared_ptr<const Device> reference_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_COMPILER_H_
