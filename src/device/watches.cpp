#include "device/watches.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/waiting.hpp"

namespace heddle::detail {

void Watches::add(void* stream, Watch watch) {
  if (!watch.deadline) return;
  oldest(stream);  // A stream that is never synchronised must not hoard events.
  const std::scoped_lock lock{mutex_};
  open_[stream].push_back(std::move(watch));
}

void Watches::await(void* stream) {
  constexpr Seconds kGrace{1};  // The device reports first if it can, since it knows more.
  while (const std::optional<Watch> watch = oldest(stream)) {
    const Seconds deadline = watch->deadline.value_or(Seconds{});
    watch->begin->synchronize();
    if (Patience{deadline + kGrace, spin_}.await([&] { return watch->end->done(); })) continue;
    fail(ErrorCode::timeout,
         "a call across ranks has not ended within the deadline of {:g} s, so a rank is dead or "
         "late; abort the communicator",
         deadline.count());
  }
}

void Watches::forget(void* stream) {
  const std::scoped_lock lock{mutex_};
  open_.erase(stream);
}

std::optional<Watch> Watches::oldest(void* stream) {
  const std::scoped_lock lock{mutex_};
  const auto found = open_.find(stream);
  if (found == open_.end()) return {};
  std::deque<Watch>& watches = found->second;
  while (!watches.empty() && watches.front().end->done()) watches.pop_front();
  if (!watches.empty()) return watches.front();
  open_.erase(found);
  return {};
}

}  // namespace heddle::detail
