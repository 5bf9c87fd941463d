#include "runtime/onnx/scope.h"

namespace quern::onnx {

StatusOr<ValueId> Scope::Define(std::string_view name) {
  const ValueId value = graph_.AddValue({absl::StrCat(prefix_, name), {}, nullptr});
  QUERN_TRY(Bind(name, value));
  return value;
}

Status Scope::Bind(std::string_view name, ValueId value) {
  if (values_.emplace(name, value).second) return OkStatus();
  return Error(QUERN_BAD_FILE, "the value \"", name, "\" is defined twice");
}

StatusOr<ValueId> Scope::Find(std::string_view name) {
  if (name.empty()) return kNoValue;
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (outer_ == nullptr) {
    return Error(QUERN_BAD_FILE, "\"", name, "\" is no input, initializer or output of a node");
  }
  QUERN_ASSIGN(const ValueId outer, outer_->Find(name));
  ValueId inner = kNoValue;
  if (outer != kNoValue) {
    Value value = outer_->graph_.values[outer];
    if (value.constant != nullptr && !outer_->replaceable_.contains(outer)) {
      inner = graph_.AddValue(std::move(value));
    } else {
      const auto [capture, is_new] = captures_.try_emplace(outer);
      if (is_new) capture->second = graph_.AddValue({value.name, {}, nullptr});
      inner = capture->second;
    }
  }
  return values_[name] = inner;
}

}  // namespace quern::onnx
