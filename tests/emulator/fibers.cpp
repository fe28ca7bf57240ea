#include "tests/emulator/fibers.hpp"

#include <ucontext.h>

#include <algorithm>
#include <stdexcept>

namespace heddle::emulator {
namespace {

constexpr std::size_t kStackBytes = (64 << 10) + 320;  // Not a multiple of a cache's size.

}  // namespace

Fibers::Fibers(unsigned count, std::function<void()> body)
    : body_(std::move(body)),
      places_(count),
      stacks_(std::make_unique_for_overwrite<char[]>(count * kStackBytes)) {
  starting = this;
  for (unsigned lane = 0; lane < count; ++lane) start(lane);
  starting = nullptr;
}

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext makes a system call for each switch.
[[gnu::noinline]] void Fibers::start(unsigned lane) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = &stacks_[lane * kStackBytes], .ss_size = kStackBytes};
  context.uc_link = nullptr;
  makecontext(&context, serve, 0);
  lane_ = lane;
  if (_setjmp(home_.registers) == 0) setcontext(&context);
}

bool Fibers::resume(unsigned lane) {
  lane_ = lane;
  ended_ = false;
  if (_setjmp(home_.registers) == 0) _longjmp(places_[lane_].registers, 1);
  if (fault_) std::rethrow_exception(fault_);
  return ended_;
}

void Fibers::park() {
  if (_setjmp(places_[lane_].registers) == 0) _longjmp(home_.registers, 1);
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

void Fibers::serve() {
  for (Fibers& fibers = *starting;; fibers.ended_ = true) {
    fibers.park();
    try {
      fibers.body_();
    } catch (const std::exception&) {
      fibers.fault_ = std::current_exception();
    }
  }
}

void SharedMemory::poison() { std::ranges::fill(bytes, kPoison); }

void SharedMemory::check_past(unsigned size) const {
  if (std::count(bytes + size, std::end(bytes), kPoison) != kMaxSharedBytes - size)
    throw std::runtime_error{"a block wrote past its shared memory"};
}

}  // namespace heddle::emulator
