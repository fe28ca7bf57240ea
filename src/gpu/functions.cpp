#include "gpu/functions.hpp"

#include "core/error.hpp"

namespace heddle::detail::gpu {

int Functions::open() const {
  int count = 0;
  if (const int status = start(0); status != kNoDevice) {
    check(status, "start");
    check(count_devices(&count), "count the GPUs");
  }
  if (count == 0) fail(ErrorCode::unavailable, "{} is installed, but sees no GPU", title());
  return count;
}

void Functions::refuse_forked() const {
  fail(ErrorCode::unavailable,
       "this process was forked after its parent used {}, so it cannot use a GPU", title());
}

void Functions::raise(int status, std::string_view doing) const {
  const char* reason = explain(status);
  fail(status == kOutOfMemory ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "{} failed to {}: {} (error {})", title(), doing, reason != nullptr ? reason : "unknown",
       status);
}

}  // namespace heddle::detail::gpu
