#pragma once

#include <stdexcept>
#include <string>

#include "heddle/export.hpp"

namespace heddle {

enum class ErrorCode {
  invalid_argument,  ///< The call is wrong as written. Nothing was enqueued.
  unsupported,  ///< The call is valid, but this device, provider or configuration can't run it.
  unavailable,  ///< A device, driver, compiler or vendor library is missing.
  out_of_memory,
  device_failure,  ///< The driver, the compiler or a vendor library reported a fault.
  timeout,         ///< A flag did not come by the deadline.
};

/// Every failure in Heddle. The message names the argument, the values and the cause.
class HEDDLE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace heddle
