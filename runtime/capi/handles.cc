#include "runtime/capi/handles.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "absl/strings/match.h"

namespace quern {

Status NullArgument(const char* name) { return Error(QUERN_INVALID_ARGUMENT, name, " is NULL"); }

Status CopyStruct(const void* given, void* copy, size_t size, const char* name) {
  constexpr size_t kLargestStruct = 1024;
  const size_t given_size = *static_cast<const size_t*>(given);
  if (given_size == 0 || given_size % sizeof(size_t) != 0 || given_size > kLargestStruct) {
    return Error(QUERN_INVALID_ARGUMENT, "the struct_size of a ", name, " is ", given_size,
                 ", but must be its sizeof, ", size);
  }
  const std::span bytes(static_cast<const char*>(given), given_size);
  const size_t known = std::min(given_size, size);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
    return Error(QUERN_UNSUPPORTED, "a ", name, " sets fields that are newer than this library");
  }
  std::memcpy(copy, given, known);
  std::memcpy(copy, &size, sizeof(size));
  return OkStatus();
}

StatusOr<CallersTensor> ReadTensor(const quern_tensor* tensor) {
  QUERN_REQUIRE(tensor);
  CallersTensor result;
  QUERN_TRY(CopyStruct(tensor, &result.tensor, sizeof(quern_tensor), "quern_tensor"));
  if (result.tensor.buffer != nullptr) result.buffer = result.tensor.buffer->buffer;
  return result;
}

StatusOr<CustomOperators> ReadOperators(const quern_load_args& args) {
  if (args.operator_count != 0) QUERN_REQUIRE(args.operators);
  CustomOperators custom;
  for (const quern_operator* given : std::span(args.operators, args.operator_count)) {
    QUERN_ASSIGN(const quern_operator callbacks, ReadStruct(given, "quern_operator"));
    if (callbacks.op == nullptr || !absl::StrContains(callbacks.op, "::") ||
        callbacks.infer == nullptr) {
      return Error(QUERN_INVALID_ARGUMENT, "custom operator ", custom.size(),
                   R"( needs a name that reads "DOMAIN::NAME", and a function `infer`)");
    }
    custom.push_back({callbacks.op, callbacks});
  }
  return custom;
}

}  // namespace quern
