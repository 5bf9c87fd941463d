// A model for an engine, with the stages that have been compiled of it so far.

#ifndef QUERN_RUNTIME_EXECUTOR_PROGRAM_H_
#define QUERN_RUNTIME_EXECUTOR_PROGRAM_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/routine.h"
#include "runtime/compiler/stage_cache.h"
#include "runtime/engine/engine.h"
#include "runtime/executor/ports.h"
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
  Program(std::shared_ptr<Engine> engine, Compiler compiler);

  Engine& engine() const { return *engine_; }
  StageCache& stages() { return stages_; }
  const Ports& inputs() const { return inputs_; }
  const Ports& outputs() const { return outputs_; }

  // It has all the outputs, but only the inputs that they need, whose places these are.
  const Routine& main() const { return *main_; }
  const std::vector<size_t>& needed_inputs() const { return needed_inputs_; }

  std::shared_ptr<const Device> device() const;

  // Takes the engine's next device after one that has failed to compile a stage. If there is none,
  // returns why.
  Status MoveOn(const Device& failed, const Status& failure);

 private:
  Status Tailor(Model model, const ProgramOptions& options);
  Status CompileAhead();

  const std::shared_ptr<Engine> engine_;
  Ports inputs_, outputs_;
  std::shared_ptr<const Routine> main_;
  std::vector<size_t> needed_inputs_;

  mutable std::mutex mutex_;  // Guards the device.
  std::shared_ptr<const Device> device_;
  StageCache stages_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_PROGRAM_H_
