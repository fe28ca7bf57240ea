#include "core/waiting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>

namespace heddle::detail {
namespace {

abi::u32 wanted_on_host(const abi::Flags& flags) {
  return flags.epoch != nullptr ? load_flag(flags.epoch) : flags.value;
}

}  // namespace

abi::u32 load_flag(const abi::u32* flag) {
  return std::atomic_ref{*const_cast<abi::u32*>(flag)}.load(std::memory_order_acquire);
}

void set_on_host(const abi::Flags& flags, abi::u32 chunk) {
  std::atomic_ref{flags.words[chunk]}.store(wanted_on_host(flags), std::memory_order_release);
}

bool Patience::await(const abi::Flags& flags, abi::u32 chunk) {
  const abi::u32 wanted = wanted_on_host(flags);
  return await([&] { return flags.accepts(load_flag(flags.words + chunk), wanted); });
}

bool Patience::await(const std::function<bool()>& ready) {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  const Clock::time_point start = Clock::now();
  while (!ready()) {
    const Clock::time_point now = Clock::now();
    if (end_ == Clock::time_point{}) end_ = now + std::chrono::ceil<Clock::duration>(deadline_);
    if (now > end_) return false;
    // A sleep takes 50 us at least, and may add an eighth to the wait.
    now - start < spin_ ? std::this_thread::yield()
                        : std::this_thread::sleep_for(std::min<Seconds>((now - start) / 8, 1ms));
  }
  return true;
}

Error missing_chunks(const abi::Report& report) {
  constexpr std::string_view kAdvice =
      "A GEMM that waited has written NaN in place of what it missed. Prepare whatever sets a flag "
      "before the wait begins, since loading a kernel or freeing memory blocks until it ends. If "
      "you can, enqueue that first too, and leave it SMs if it is a kernel. In a call across "
      "ranks, another rank is dead or late";
  const std::string more =
      report.missing > 1 ? fmt::format(", nor were {} more", report.missing - 1) : "";
  return {ErrorCode::timeout,
          fmt::format("the flag of chunk {} was not ready by the deadline of {:g} s{}. {}",
                      report.first, report.seconds, more, kAdvice)};
}

}  // namespace heddle::detail
