#include "base/ir/constant.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace quern {
namespace {

// Hashed ids have this bit, and counted ones do not.
constexpr uint64_t kHashed = uint64_t{1} << 63;

class OwnedConstant : public Constant {
 public:
  explicit OwnedConstant(std::vector<std::byte> bytes)
      : Constant(XXH3_64bits(bytes.data(), bytes.size()) | kHashed, bytes.size()),
        bytes_(std::move(bytes)) {
    bytes_.reserve(1);  // So that an empty constant is resident too.
  }

  Status Read(void* destination) const override {
    std::ranges::copy(bytes_, static_cast<std::byte*>(destination));
    return OkStatus();
  }
  const void* resident() const override { return bytes_.data(); }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace

ConstantPtr MakeConstant(std::vector<std::byte> bytes) {
  return std::make_shared<OwnedConstant>(std::move(bytes));
}

ConstantPtr MakeConstant(const void* data, size_t size) {
  const auto* bytes = static_cast<const std::byte*>(data);
  return MakeConstant({bytes, bytes + size});
}

uint64_t NewConstantId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

uint64_t HashedConstantId(std::span<const std::byte> description) {
  // The seed keeps a description's id apart from that of a constant with the same bytes.
  return XXH3_64bits_withSeed(description.data(), description.size(), 1) | kHashed;
}

}  // namespace quern
