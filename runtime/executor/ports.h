// A program's inputs, or its outputs.

#ifndef QUERN_RUNTIME_EXECUTOR_PORTS_H_
#define QUERN_RUNTIME_EXECUTOR_PORTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "runtime/onnx/model.h"

namespace quern {

class Ports {
 public:
  Ports() = default;
  // `kind` is "input" or "output".
  Ports(const char* kind, std::vector<Port> ports);
  Ports(Ports&&) = default;
  Ports& operator=(Ports&&) = default;

  size_t size() const { return ports_.size(); }
  const Port& operator[](size_t index) const { return ports_[index]; }

  // A null name means the only one.
  StatusOr<size_t> Find(const char* name) const;

 private:
  const char* kind_ = "";
  std::vector<Port> ports_;
  std::map<std::string_view, size_t> by_name_;
};

// Whether an input may be given this type.
Status CheckInput(const Port& port, const TensorType& type);

// The input's type, if the model gives all of it.
std::optional<TensorType> StaticType(const Port& port);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_PORTS_H_
