// Lets plans share the weights that they have packed. The plans own them, so weights go when their
// last plan does.

#ifndef QUERN_BASE_WEIGHT_STORE_H_
#define QUERN_BASE_WEIGHT_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/error.h"

namespace quern {

// Safe to use from several threads at once; no lock is held while packing.
class WeightStore {
 public:
  // `format` names all that the packed bytes depend on besides the constant, and implies T.
  template <typename T>
  StatusOr<std::shared_ptr<const T>> Get(uint64_t constant_id, std::string_view format,
                                         absl::FunctionRef<StatusOr<T>()> pack) {
    const Key key(constant_id, format);
    std::shared_ptr<const void> packed = Find(key);
    if (packed == nullptr) {
      QUERN_ASSIGN(T made, pack());
      packed = Insert(key, std::make_shared<const T>(std::move(made)));
    }
    return std::static_pointer_cast<const T>(packed);
  }

 private:
  using Key = std::pair<uint64_t, std::string>;

  std::shared_ptr<const void> Find(const Key& key);
  std::shared_ptr<const void> Insert(const Key& key, std::shared_ptr<const void> packed);

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const void>> entries_;
  size_t sweep_at_ = 64;
};

}  // namespace quern

#endif  // QUERN_BASE_WEIGHT_STORE_H_
