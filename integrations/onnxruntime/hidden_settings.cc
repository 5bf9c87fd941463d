#include "integrations/onnxruntime/hidden_settings.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace quern::ort {
namespace {

// How far to look: well past where the fields lie, and within each struct.
constexpr size_t kSessionOptionsBytes = 768, kRunOptionsBytes = 64;

template <typename T>
const T* FieldAt(const void* object, size_t offset) {
  return reinterpret_cast<const T*>(static_cast<const std::byte*>(object) + offset);
}

// The first offset at which `set` turns `initial` into `changed` in a new object.
template <typename Object, typename T, typename Set>
std::optional<size_t> FindField(size_t size, T initial, T changed, Set set) {
  for (size_t offset = 0; offset + sizeof(T) <= size; offset += alignof(T)) {
    Object spare;
    const T* field = FieldAt<T>(static_cast<typename Object::contained_type*>(spare), offset);
    if (std::memcmp(field, &initial, sizeof(T)) != 0) continue;
    set(spare);
    if (std::memcmp(field, &changed, sizeof(T)) == 0) return offset;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> IntraOpThreads(const OrtSessionOptions& options) {
  static const auto kHasOwn = FindField<Ort::SessionOptions>(
      kSessionOptionsBytes, true, false, [](auto& spare) { spare.DisablePerSessionThreads(); });
  static const auto kCount = FindField<Ort::SessionOptions>(
      kSessionOptionsBytes, 0, 3, [](auto& spare) { spare.SetIntraOpNumThreads(3); });
  if (!kHasOwn || !kCount || !*FieldAt<bool>(&options, *kHasOwn)) return std::nullopt;
  return std::max(*FieldAt<int>(&options, *kCount), 0);
}

const bool* TerminateFlag(const OrtRunOptions& options) {
  static const auto kOffset = FindField<Ort::RunOptions>(kRunOptionsBytes, false, true,
                                                         [](auto& spare) { spare.SetTerminate(); });
  return kOffset ? FieldAt<bool>(&options, *kOffset) : nullptr;
}

AddedInitializers::AddedInitializers(const OrtSessionOptions& options)
    : copy_(Ort::ConstSessionOptions(&options).Clone()) {
  static float element = 0;
  const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  filler_ = Ort::Value::CreateTensor(host, &element, 1, nullptr, 0);
}

bool AddedInitializers::Contains(const std::string& name) {
  const auto [answer, is_new] = answers_.try_emplace(name);
  if (is_new) {
    answer->second =
        !Ort::Status(Ort::GetApi().AddInitializer(copy_, name.c_str(), filler_)).IsOK();
  }
  return answer->second;
}

}  // namespace quern::ort
