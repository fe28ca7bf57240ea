#include "ops/signals.hpp"

#include <utility>

#include "core/error.hpp"
#include "runtime/flags.hpp"

namespace heddle::detail {

SignalRequest describe(const Signals& signals, const Problem& problem, std::int32_t even_chunks) {
  if (!signals.wait && !signals.announce) return {};
  if (signals.along != Along::rows && signals.along != Along::columns)
    refuse("signals.along is {}, which is not a heddle::Along", static_cast<int>(signals.along));
  SignalRequest request{
      {signals.wait.has_value(), signals.announce.has_value(), signals.along == Along::columns}};
  request.even_chunks = even_chunks;
  if (even_chunks != 0) return request;

  check_range(signals.chunk, 1, kMaxExtent, "signals.chunk");
  request.in_tiles = signals.in_tiles;
  request.chunk = static_cast<std::int32_t>(signals.chunk);
  const std::int64_t last =
      signals.in_tiles ? kMaxExtent
                       : std::int64_t{std::max(request.chunks(problem, 1).count(), 1U)} - 1;
  check_range(signals.pivot, 0, last, "signals.pivot");
  request.pivot = static_cast<std::int32_t>(signals.pivot);
  return request;
}

void check_flags(const Signals& signals, const Arguments& arguments, std::int64_t chunks,
                 Device device) {
  const auto check = [&](const std::optional<Flags>& given, const abi::Flags& flags,
                         std::string_view what) {
    if (!given || chunks == 0) return;
    if (std::cmp_less(given->words.size(), chunks))
      refuse("{} has {} flags, but there are {} chunks", what, given->words.size(), chunks);
    check_reach(flags, what, device);
  };
  check(signals.wait, arguments.wait, "signals.wait");
  check(signals.announce, arguments.announce, "signals.announce");
}

}  // namespace heddle::detail
