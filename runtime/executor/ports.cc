#include "runtime/executor/ports.h"

#include <algorithm>
#include <string>
#include <utility>

namespace quern {
namespace {

// Such as "float32 batch x 3 x ? x ?", or "float32 1x3x224x224".
std::string PortText(const Port& port) {
  if (const std::optional<TensorType> type = StaticType(port)) return type->Text();
  std::string text = TypeName(port.type);
  for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
    const int64_t extent = (*port.shape)[axis];
    const std::string& name = port.dim_names[axis];
    absl::StrAppend(&text, axis == 0 ? " " : " x ",
                    extent >= 0    ? absl::StrCat(extent)
                    : name.empty() ? "?"
                                   : name);
  }
  return text;
}

}  // namespace

Ports::Ports(const char* kind, std::vector<Port> ports) : kind_(kind), ports_(std::move(ports)) {
  for (size_t index = 0; index < ports_.size(); ++index)
    by_name_.emplace(ports_[index].name, index);
}

StatusOr<size_t> Ports::Find(const char* name) const {
  if (name == nullptr && ports_.size() == 1) return 0;
  if (name != nullptr) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  }
  std::string names;
  for (const Port& port : ports_) {
    absl::StrAppend(&names, names.empty() ? "\"" : ", \"", port.name, "\"");
  }
  if (names.empty()) names = "none";
  if (name == nullptr) {
    return Error(QUERN_INVALID_ARGUMENT, "the ", kind_, " needs a name; the program has ", names);
  }
  return Error(QUERN_NOT_FOUND, "there is no ", kind_, " \"", name, "\"; the program has ", names);
}

Status CheckInput(const Port& port, const TensorType& type) {
  const auto fits = [](int64_t declared, int64_t given) {
    return declared < 0 || declared == given;
  };
  if ((port.type == Type::kUnknown || port.type == type.element) &&
      (!port.shape || std::ranges::equal(*port.shape, type.shape, fits))) {
    return OkStatus();
  }
  return Error(QUERN_INVALID_ARGUMENT, "input \"", port.name, "\" is ", type.Text(),
               ", but the model expects ", PortText(port));
}

std::optional<TensorType> StaticType(const Port& port) {
  if (port.type == Type::kUnknown || !port.shape || std::ranges::count(*port.shape, -1) != 0) {
    return std::nullopt;
  }
  return TensorType{port.type, *port.shape};
}

}  // namespace quern
