#include "testing/conformance/reviewer.h"

#include <algorithm>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

namespace quern::conformance {
namespace {

constexpr std::align_val_t kAlignment{64};  // What quern_host promises.

void Throw(quern_error* error) {
  if (error == nullptr) return;
  const std::string message = error->message;
  if (error->release != nullptr) error->release(error);
  throw std::runtime_error(message);
}

}  // namespace

Reviewer::Reviewer(const quern_plugin& plugin, std::string_view device,
                   std::map<std::string, std::string> options)
    : quern_host(), plugin_(plugin), options_(std::move(options)) {
  options_["threads"] = "1";
  for (size_t i = 0; const quern_option_info* info = quern_option_at(i); ++i) {
    options_.try_emplace(info->name, info->default_value);
  }
  struct_size = sizeof(quern_host);
  threads = 1;
  option = [](const quern_host* host, const char* name) {
    const auto& values = static_cast<const Reviewer*>(host)->options_;
    const auto found = values.find(name);
    return found != values.end() ? found->second.c_str() : nullptr;
  };
  pointer_option = [](auto... /*any*/) -> void* { return nullptr; };
  allocate = [](const quern_host* /*host*/, size_t size) {
    return operator new(size, kAlignment, std::nothrow);
  };
  deallocate = [](const quern_host* /*host*/, void* memory, size_t /*size*/) {
    operator delete(memory, kAlignment);
  };
  parallel_for = [](const quern_host* /*host*/, size_t count, auto task, void* argument) {
    for (size_t index = 0; index < count; ++index) task(argument, index);
  };
  log = [](auto... /*any*/) {};
  progress = [](auto... /*any*/) { return 0; };
  Throw(plugin_.open(this, FindDevice(device), &backend_));
}

size_t Reviewer::FindDevice(std::string_view name) const {
  std::vector<std::string> names;
  const auto found = [](void* list, const quern_device_info* device) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(device->name ? device->name : "");
  };
  Throw(plugin_.list_devices(this, found, &names));
  const auto named = std::ranges::find(names, name);
  if (named == names.end()) throw std::runtime_error("the plugin no longer lists its device");
  return named - names.begin();
}

bool Reviewer::TakesAll(const quern_plugin_graph& graph) const {
  bool takes = true;
  const auto decline = [](void* verdict, size_t /*node*/, const char* /*reason*/) {
    *static_cast<bool*>(verdict) = false;
  };
  Throw(plugin_.review(backend_, &graph, decline, &takes));
  return takes;
}

}  // namespace quern::conformance
