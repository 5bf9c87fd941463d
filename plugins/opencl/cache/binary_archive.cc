#include "plugins/opencl/cache/binary_archive.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/strings/strip.h"
#include "plugins/opencl/cache/fingerprint.h"

namespace quern::opencl {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "quern-cl";
constexpr uint32_t kVersion = 1;
constexpr size_t kFingerprintSize = 32;

template <typename T>
std::string Encode(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::optional<std::string_view> Take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) return std::nullopt;
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

template <typename T>
std::optional<T> TakeNumber(std::string_view& bytes) {
  const std::optional<std::string_view> taken = Take(bytes, sizeof(T));
  if (!taken) return std::nullopt;
  T number = 0;
  std::memcpy(&number, taken->data(), taken->size());
  return number;
}

std::optional<std::string_view> TakeString(std::string_view& bytes) {
  const std::optional<uint64_t> size = TakeNumber<uint64_t>(bytes);
  return size ? Take(bytes, *size) : std::nullopt;
}

}  // namespace

std::string SerializeArchive(const BinaryArchive& archive) {
  std::string body;
  for (const auto& [key, binary] : archive) {
    absl::StrAppend(&body, Encode<uint64_t>(key.size()), key, Encode<uint64_t>(binary.size()),
                    binary);
  }
  return absl::StrCat(kMagic, Encode(kVersion), Fingerprint(body), body);
}

StatusOr<BinaryArchive> ParseArchive(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) {
    return Error(QUERN_BAD_FILE, "it is not a file of quern's OpenCL binaries");
  }
  Status damaged = Error(QUERN_BAD_FILE, "it is damaged or cut short");
  const std::optional<uint32_t> version = TakeNumber<uint32_t>(bytes);
  if (!version) return damaged;
  if (*version != kVersion) {
    return Error(QUERN_BAD_FILE, "it has format version ", *version,
                 ", but this quern reads version ", kVersion);
  }
  const std::optional<std::string_view> fingerprint = Take(bytes, kFingerprintSize);
  if (fingerprint != Fingerprint(bytes)) return damaged;

  BinaryArchive archive;
  while (!bytes.empty()) {
    const std::optional<std::string_view> key = TakeString(bytes);
    const std::optional<std::string_view> binary = TakeString(bytes);
    if (!key || !binary) return damaged;
    archive.emplace(*key, *binary);
  }
  return archive;
}

}  // namespace quern::opencl
