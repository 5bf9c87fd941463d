// The bytes of a constant tensor, wherever they lie: in memory, in a file, or computed when read.
//
// They are read by copy, so that a model's weights need be in memory only once, in the form that a
// plugin packed them into.

#ifndef QUERN_BASE_IR_CONSTANT_H_
#define QUERN_BASE_IR_CONSTANT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"

namespace quern {

class Constant {
 public:
  Constant(uint64_t id, size_t size) : id_(id), size_(size) {}
  virtual ~Constant() = default;

  // Never 0. Equal ids mean equal bytes.
  uint64_t id() const { return id_; }
  size_t size() const { return size_; }

  // Copies size() bytes. Safe to call from several threads at once.
  virtual Status Read(void* destination) const = 0;

  // The bytes, aligned for any element, if they can be had without a copy; else null.
  virtual const void* resident() const { return nullptr; }

  template <typename T>
  StatusOr<std::vector<T>> ReadAs() const {
    std::vector<T> elements(size_ / sizeof(T));
    if (size_ % sizeof(T) != 0)
      return Error(QUERN_INTERNAL, "a constant is read as the wrong type");
    if (size_ != 0) QUERN_TRY(Read(elements.data()));
    return elements;
  }

 private:
  uint64_t id_;
  size_t size_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

// A resident constant, whose id is the hash of its bytes.
ConstantPtr MakeConstant(std::vector<std::byte> bytes);
ConstantPtr MakeConstant(const void* data, size_t size);

// An id that no other constant has. Only the runtime makes them.
uint64_t NewConstantId();

// An id for what is computed from `description`, which holds the ids of the constants it reads.
uint64_t HashedConstantId(std::span<const std::byte> description);

}  // namespace quern

#endif  // QUERN_BASE_IR_CONSTANT_H_
