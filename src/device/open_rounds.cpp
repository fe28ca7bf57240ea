#include "device/open_rounds.hpp"

namespace heddle::detail {

void OpenRounds::precede(Queue& queue) {
  const std::scoped_lock lock{mutex_};
  while (!rounds_.empty() && rounds_.front().end->done()) rounds_.pop_front();
  if (rounds_.empty()) return;
  queue.wait(*rounds_.back().end);
  if (queue.identity() == last_stream_) return;
  for (const Watch& round : rounds_) queue.watch(round);
}

void OpenRounds::watch_from(Queue& queue) {
  const std::scoped_lock lock{mutex_};
  for (const Watch& round : rounds_) queue.watch(round);
}

void OpenRounds::add(Queue& queue, const Watch& round) {
  const std::scoped_lock lock{mutex_};
  rounds_.push_back(round);
  queue.watch(round);
  last_stream_ = queue.identity();
}

}  // namespace heddle::detail
