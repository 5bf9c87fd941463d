// The library's two entry points, and the factory through which sessions get a provider.

#include <algorithm>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "integrations/onnxruntime/provider.h"

namespace quern::ort {
namespace {

// The API's version is the release's minor number, as in "1.24.2".
int ApiVersionOf(const OrtApiBase& base) {
  const std::pair<std::string_view, std::string_view> numbers =
      absl::StrSplit(base.GetVersionString(), '.');
  int minor = 0;
  return absl::SimpleAtoi(numbers.second, &minor) ? minor : ORT_API_VERSION;
}

// Tensors enter and leave in host memory whatever the target, so ONNX Runtime sees one device: the
// CPU. Finding the others would load their drivers in every process that registers the library.
void OfferDevice(OrtEpFactory& factory, std::span<const OrtHardwareDevice* const> devices,
                 std::span<OrtEpDevice*> offers, size_t& count) {
  count = 0;
  const auto cpu =
      std::ranges::find(devices, OrtHardwareDeviceType_CPU, Ort::GetApi().HardwareDevice_Type);
  if (cpu == devices.end() || offers.empty()) return;
  Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(&factory, *cpu, nullptr, nullptr, &offers[0]));
  count = 1;
}

struct Factory : OrtEpFactory {
  explicit Factory(int api_version) : OrtEpFactory(), api_version(api_version) {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEpFactory*) noexcept -> const char* { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "quern"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return quern_version(); };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                             size_t device_count, OrtEpDevice** offers, size_t most,
                             size_t* count) noexcept {
      return Guard([&] { OfferDevice(*self, {devices, device_count}, {offers, most}, *count); });
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                  const OrtLogger* logger, OrtEp** provider) noexcept {
      return Guard(
          [&] { *provider = static_cast<Factory*>(self)->NewProvider(*session, *logger); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };

    // It has no memory, copies or streams of its own, but ONNX Runtime asks.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept {
      return Guard([&] { *allocator = nullptr; });
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept {
      return Guard([&] { *transfer = nullptr; });
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

  OrtEp* NewProvider(const OrtSessionOptions& session, const OrtLogger& logger) const {
    return new Provider(session, logger, api_version);
  }

  const int api_version;
};

}  // namespace
}  // namespace quern::ort

extern "C" QUERN_API OrtStatus* CreateEpFactories(const char* /*registered_name*/,
                                                  const OrtApiBase* base, const OrtLogger* /*log*/,
                                                  OrtEpFactory** factories, size_t most,
                                                  size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message =
        absl::StrCat("quern's provider needs ONNX Runtime 1.", ORT_API_VERSION, ", but this is ",
                     base->GetVersionString());
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  return quern::ort::Guard([&] {
    *count = std::min<size_t>(most, 1);
    if (most != 0) factories[0] = new quern::ort::Factory(quern::ort::ApiVersionOf(*base));
  });
}

extern "C" QUERN_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<quern::ort::Factory*>(factory);
  return nullptr;
}
