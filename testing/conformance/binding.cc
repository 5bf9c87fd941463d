#include "testing/conformance/binding.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

namespace quern::conformance {

Binding::Binding(const Engine& engine, Place place, const Array& contents, bool input)
    : margin_(67 * tools::ByteSize(contents.type(), {})), tensor_(contents.tensor()) {
  if (place == Place::kInDeviceBuffer) {
    std::string bytes(2 * margin_, kUnwritten);
    bytes.insert(margin_, contents.bytes());
    buffer_.emplace(engine, bytes.size()).Write(std::as_bytes(std::span(bytes)));
    tensor_ = Tensor(contents.type(), contents.shape(), *buffer_).At(margin_);
    return;
  }
  using Against = GuardedBlock::Against;
  block_.emplace(tensor_.bytes(), 1,
                 place == Place::kAfterGuardPage ? Against::kStart : Against::kEnd);
  std::ranges::copy(contents.bytes(), block_->bytes().begin());
  if (input) block_->MakeReadOnly();
  tensor_ = Tensor(contents.type(), contents.shape(), block_->bytes().data());
}

Array Binding::Read() const {
  if (block_) return Array(tensor_);
  std::string bytes(tensor_.bytes() + 2 * margin_, 0);
  buffer_->Read(std::as_writable_bytes(std::span(bytes)));
  const std::string margin(margin_, kUnwritten);
  EXPECT_TRUE(bytes.starts_with(margin)) << "wrote before a tensor in a device buffer";
  EXPECT_TRUE(bytes.ends_with(margin)) << "wrote past a tensor in a device buffer";
  return Array(Tensor(tensor_.type(), tensor_.shape(), &bytes[margin_]));
}

}  // namespace quern::conformance
