#include "base/error.h"

#include <exception>
#include <memory>
#include <new>
#include <string>
#include <system_error>

namespace quern {
namespace {

struct OwnedError : quern_error {
  std::string text;
};

quern_error* ToError(const Status& status) {
  if (status.ok()) return nullptr;
  auto error = std::make_unique<OwnedError>();
  error->text = status.message();
  error->code = status.raw_code();
  error->message = error->text.c_str();
  error->release = [](quern_error* self) { delete static_cast<OwnedError*>(self); };
  return error.release();
}

}  // namespace

Status InContext(const Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

Status FromError(quern_error* error) {
  if (error == nullptr) return OkStatus();
  const auto release = [](quern_error* self) {
    if (self->release != nullptr) self->release(self);
  };
  const std::unique_ptr<quern_error, decltype(release)> owner(error, release);
  const int32_t code = error->code == QUERN_OK ? QUERN_INTERNAL : error->code;
  return {static_cast<absl::StatusCode>(code), error->message != nullptr ? error->message : ""};
}

quern_error* Guard(absl::FunctionRef<Status()> body) noexcept {
  static quern_error out_of_memory = {QUERN_OUT_OF_MEMORY, "out of memory", nullptr};
  static quern_error unknown = {QUERN_INTERNAL, "an unknown exception was thrown", nullptr};
  try {
    try {
      return ToError(body());
    } catch (const std::bad_alloc&) {
      return &out_of_memory;
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::owner_dead)
        return ToError(Error(QUERN_INTERNAL, error.what()));
      return ToError(Error(QUERN_FAILED_PRECONDITION,
                           "the engine, buffer or shared scratchpad was in use on another thread "
                           "when this process was forked; create a new one"));
    } catch (const std::exception& exception) {
      return ToError(Error(QUERN_INTERNAL, exception.what()));
    }
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (...) {
    return &unknown;
  }
}

}  // namespace quern
