// ONNX Runtime's C++ wrappers, and the boundary at which exceptions become its statuses.
//
// The provider does not link against ONNX Runtime. It is handed the table of functions at load.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_ORT_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_ORT_H_

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <exception>
#include <source_location>
#include <string>

#include "quern/quern.hpp"

namespace quern::ort {

inline OrtStatus* StatusOf(const Error& error) {
  const auto status = Ort::GetApi().CreateStatus;
  switch (error.code()) {
    case QUERN_CANCELLED:  // Callers know it by these words, as it has no code of its own.
      return status(ORT_FAIL, "Exiting due to terminate flag being set to true.");
    case QUERN_INVALID_ARGUMENT:
    case QUERN_OUT_OF_RANGE:
      return status(ORT_INVALID_ARGUMENT, error.what());
    case QUERN_UNSUPPORTED:
    case QUERN_UNAVAILABLE:
    case QUERN_DEVICE_LOST:
      return status(ORT_EP_FAIL, error.what());  // Another may succeed.
    default:
      return status(ORT_FAIL, error.what());
  }
}

// Runs the body of a function that ONNX Runtime calls.
template <typename Body>
OrtStatus* Guard(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return StatusOf(error);
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

inline void Log(const Ort::Logger& logger, OrtLoggingLevel level, const std::string& message,
                std::source_location where = std::source_location::current()) {
  if (level < logger.GetLoggingSeverityLevel()) return;
  const std::string_view file = where.file_name();  // It is ASCII.
  const std::basic_string<ORTCHAR_T> path(file.begin(), file.end());
  logger.LogMessage(level, path.c_str(), where.line(), "quern", message.c_str());
}

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_ORT_H_
