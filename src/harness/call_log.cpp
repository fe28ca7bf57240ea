#include "harness/call_log.hpp"

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "harness/blas_call.hpp"

namespace heddle::harness {
namespace {

constexpr std::size_t kMaxCallBytes = 1 << 14;
constexpr std::size_t kMaxSeenBytes = 1 << 25;

struct LoggedCall {
  const LogFormat* format;
  std::string text;
};

std::optional<LoggedCall> call_in(std::string_view line) {
  if (line.starts_with('#')) return {};
  for (const LogFormat* format : {&kLtTrace, &kBenchLine, &kTunableOp}) {
    if (std::string text = format->extract(line); !text.empty()) return {{format, std::move(text)}};
  }
  return {};
}

/// Calls `part` with each stretch of `text` between separators, and `separator` at each of those.
template <class Part, class Separator>
void cut_at(char mark, std::string_view text, Part part, Separator separator) {
  for (std::size_t end = 0; (end = text.find(mark)) != std::string_view::npos;) {
    part(text.substr(0, end));
    separator();
    text.remove_prefix(end + 1);
  }
  part(text);
}

}  // namespace

void CallLog::read(std::string_view bytes) {
  // A carriage return ends a call too, but progress bars print many on what counts as one line.
  const auto read_line = [&](std::string_view line) {
    cut_at('\r', line, [&](std::string_view part) { read_part(part); }, [&] { end_line(); });
  };
  try {
    cut_at('\n', bytes, read_line, [&] {
      end_line();
      ++number_;
    });
  } catch (const Error& error) {
    detail::refuse("{}, line {}: {}", source_, number_, error.what());
  }
}

/// Of a long line only the end is kept, where a call may yet follow what a program printed.
void CallLog::read_part(std::string_view part) {
  line_ += part;
  if (line_.size() <= 2 * kMaxCallBytes) return;
  const std::size_t dropped = line_.size() - kMaxCallBytes;
  if (call_in(line_) && !call_in(std::string_view{line_}.substr(dropped)))
    detail::refuse("its call is longer than {} bytes", kMaxCallBytes);
  line_.erase(0, dropped);
}

void CallLog::end_line() {
  if (line_.ends_with(" \\") && line_.find("-bench ") != std::string::npos) return;  // It goes on.
  std::optional<LoggedCall> call = call_in(line_);
  line_.clear();
  if (!call) return;
  if (const auto found = seen_.find(call->text); found != seen_.end()) {
    list_.add_calls(found->second, 1);
    return;
  }
  const std::size_t place = list_.add(call->format->parse(call->text).to_row());
  if (seen_bytes_ > kMaxSeenBytes) {
    seen_.clear();
    seen_bytes_ = 0;
  }
  seen_bytes_ += call->text.size();
  seen_.emplace(std::move(call->text), place);
}

/// A log that is being written, or whose writer was killed, ends in the middle of a line. That
/// should not cost all the calls before it, nor pass for a call with a smaller k.
std::string CallLog::finish() {
  if (line_.ends_with('\\')) line_.pop_back();
  const std::optional<LoggedCall> call = call_in(line_);
  if (!call || rows().empty() || seen_.contains(call->text)) {
    read("\n");
    return {};
  }
  const bool starts_another = std::ranges::any_of(
      seen_, [&](const auto& seen) { return seen.first.starts_with(call->text); });
  const std::string why =
      starts_another ? "it is the start of an earlier one" : detail::why_fails([&] { end_line(); });
  return fmt::format("{}, line {}: {}", source_, number_,
                     why.empty() ? "the last call has no line end, so check that it is whole"
                                 : "ignoring the last call, which seems cut short: " + why);
}

}  // namespace heddle::harness
