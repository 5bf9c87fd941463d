// A model for an engine, with the stages that have been compiled of it so far.

#ifndef QUERN_RUNTIME_EXECUTOR_PROGRAM_H_
#define QUERN_RUNTIME_EXECUTOR_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/routine.h"
#include "runtime/compiler/stage.h"
#include "runtime/engine/engine.h"
#include "runtime/executor/ports.h"
#include "runtime/executor/recently_used.h"
#include "runtime/executor/tensor_ref.h"
#include "runtime/onnx/model.h"

namespace quern {

struct ProgramOptions {
  std::vector<std::string> outputs;     // Any values of the graph; none means its own outputs.
  std::vector<Value> fixed;             // Inputs, by name.
  std::vector<std::string> overridden;  // Optional inputs that are bound like the others.
  CustomOperators custom;
};

// Safe to use from several threads at once.
class Program {
 public:
  // Compiles ahead, if the model gives the shapes of all inputs.
  static StatusOr<std::shared_ptr<Program>> Create(std::shared_ptr<Engine> engine,
                                                   const Model& model, ProgramOptions options);
  Program(std::shared_ptr<Engine> engine, CustomOperators custom);

  Engine& engine() const { return *engine_; }
  const Ports& inputs() const { return inputs_; }
  const Ports& outputs() const { return outputs_; }

  // It has all the outputs, but only the inputs that they need, whose places these are.
  const Routine& main() const { return *main_; }
  const std::vector<size_t>& needed_inputs() const { return needed_inputs_; }

  std::shared_ptr<const Device> device() const;

  // If `failure` is that of `failed` to build a stage, and the engine has a device to follow it,
  // takes that one. Else returns why not.
  Status MoveOn(const Device& failed, const Status& failure);

  // From the cache, or else compiled, which holds up only those who want the same stage.
  StatusOr<std::shared_ptr<const Stage>> StageFor(const std::shared_ptr<const Device>& device,
                                                  const Routine& routine,
                                                  std::span<const TensorRef* const> inputs);

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Stage> stage;
  };

  Status Tailor(Model model, const ProgramOptions& options);
  Status CompileAhead();
  StatusOr<std::shared_ptr<const Stage>> Compile(const std::shared_ptr<const Device>& device,
                                                 const Routine& routine,
                                                 std::span<const TensorRef* const> inputs);

  const std::shared_ptr<Engine> engine_;
  const CustomOperators custom_;
  std::shared_ptr<const Device> reference_;
  Ports inputs_, outputs_;
  std::shared_ptr<const Routine> main_;
  std::vector<size_t> needed_inputs_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Device> device_;
  RecentlyUsed<Slot> stages_;
};

// Appends all that a routine's stage depends on. Deciding inputs are on the host.
void AppendSignature(const Routine& routine, std::span<const TensorRef* const> inputs,
                     std::vector<int64_t>& key);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_PROGRAM_H_
