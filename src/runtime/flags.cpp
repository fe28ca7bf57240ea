#include "runtime/flags.hpp"

#include <atomic>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle {
namespace detail {
namespace {

constexpr Seconds kLongestDeadline = std::chrono::days{30};

std::atomic<Seconds> process_deadline{Seconds{60}};

void check_aligned(const abi::u32* word, std::string_view what, std::string_view member) {
  if (std::bit_cast<std::uintptr_t>(word) % sizeof *word != 0)
    refuse("{}{} is at {}, which is not aligned to 4 bytes", what, member, fmt::ptr(word));
}

void check_word_reach(const abi::u32* word, std::string_view what, std::string_view member,
                      Device device) {
  if (word == nullptr) refuse("{}{} is null", what, member);
  const Device owner = Device::owning(word);
  if (owner == device) return;
  if (owner != Device::cpu())
    refuse("{}{} is on {}, but the stream is on {}", what, member, owner.name(), device.name());
  if (!processor_of(device).is_pinned(word)) {
    refuse("{}{} is in host memory that is not pinned, which {} cannot address", what, member,
           device.name());
  }
}

abi::Flags having(const Flags& flags, std::int64_t chunk) {
  if (chunk < 0 || chunk > kMaxExtent || std::cmp_greater_equal(chunk, flags.words.size()))
    refuse("chunk is {}, but there are {} flags", chunk, flags.words.size());
  if (flags.words.data() == nullptr) refuse("flags.words is null");
  return describe(flags, "flags");
}

abi::u32 read_anywhere(const abi::u32* word) {
  const Device owner = Device::owning(word);
  if (owner == Device::cpu()) return load_flag(word);
  abi::u32 value = 0;
  processor_of(owner).copy(&value, word, sizeof value);
  return value;
}

abi::u32 wanted_now(const Flags& flags) {
  return flags.epoch != nullptr ? read_anywhere(flags.epoch) : flags.value;
}

}  // namespace

Seconds current_deadline() { return process_deadline; }

abi::Flags describe(const Flags& flags, std::string_view what) {
  check_aligned(flags.words.data(), what, ".words");
  check_aligned(flags.epoch, what, ".epoch");
  if (flags.epoch != nullptr && flags.value != Flags{}.value)
    refuse("{} has both an epoch and the value {}; give one", what, flags.value);
  return {flags.words.data(), flags.epoch, flags.value, abi::Flags::kAnyLater};
}

void check_reach(const abi::Flags& flags, std::string_view what, Device device) {
  check_word_reach(flags.words, what, ".words", device);
  if (flags.epoch != nullptr) check_word_reach(flags.epoch, what, ".epoch", device);
}

}  // namespace detail

using namespace detail;

void set_flag(const Flags& flags, std::int64_t chunk, Stream& stream) {
  const abi::Flags checked = having(flags, chunk);
  check_reach(checked, "flags", stream.device());
  queue_of(stream).set_flag(checked, chunk);
}

void await_flag(const Flags& flags, std::int64_t chunk, Stream& stream) {
  const abi::Flags checked = having(flags, chunk);
  check_reach(checked, "flags", stream.device());
  queue_of(stream).await_flags(checked, chunk, chunk + 1, current_deadline(), 0);
}

void advance_epoch(std::uint32_t* epoch, Stream& stream) {
  check_aligned(epoch, "epoch", "");
  check_word_reach(epoch, "epoch", "", stream.device());
  queue_of(stream).advance(epoch);
}

void set_flag(const Flags& flags, std::int64_t chunk) {
  abi::u32* const flag = having(flags, chunk).words + chunk;
  const abi::u32 value = wanted_now(flags);
  const Device owner = Device::owning(flag);
  owner == Device::cpu() ? set_on_host({flag, nullptr, value}, 0)
                         : processor_of(owner).copy(flag, &value, sizeof value);
}

void await_flag(const Flags& flags, std::int64_t chunk) {
  const abi::Flags checked = having(flags, chunk);
  const abi::u32 wanted = wanted_now(flags);
  const Seconds deadline = current_deadline();
  if (!Patience{deadline}.await(
          [&] { return checked.accepts(read_anywhere(checked.words + chunk), wanted); })) {
    throw missing_chunks({1, static_cast<abi::u32>(chunk), static_cast<float>(deadline.count())});
  }
}

void set_deadline(std::chrono::duration<double> deadline) {
  if (const bool sane = deadline.count() > 0 && deadline < kLongestDeadline; !sane)
    refuse("deadline is {} s, but must be above 0 and under 30 days", deadline.count());
  process_deadline = deadline;
}

}  // namespace heddle
