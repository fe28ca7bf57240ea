#include "cpu/tape.hpp"

#include <atomic>
#include <future>

namespace heddle::detail::cpu {
namespace {

using Progress = std::vector<std::atomic<std::size_t>>;

void wait_for(Tape::Point point, const Progress& progress) {
  const std::atomic<std::size_t>& done = progress[point.lane];
  for (std::size_t seen = done; seen < point.steps; seen = done) done.wait(seen);
}

void play_lane(const std::vector<Tape::Step>& steps, std::size_t lane, Progress& progress) {
  std::exception_ptr error;
  for (const Tape::Step& step : steps) {
    try {
      const auto* point = std::get_if<Tape::Point>(&step);
      point != nullptr ? wait_for(*point, progress) : std::get<Task>(step)();
    } catch (...) {
      if (!error) error = std::current_exception();
    }
    ++progress[lane];
    progress[lane].notify_all();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace

std::size_t Tape::add_lane() {
  const std::scoped_lock lock{mutex_};
  lanes_.emplace_back();
  return lanes_.size() - 1;
}

void Tape::add(std::size_t lane, Step step) {
  const std::scoped_lock lock{mutex_};
  lanes_[lane].push_back(std::move(step));
}

Tape::Point Tape::end_of(std::size_t lane) {
  const std::scoped_lock lock{mutex_};
  return {lane, lanes_[lane].size()};
}

void Tape::play() {
  const std::scoped_lock lock{mutex_};
  Progress progress(lanes_.size());
  std::vector<std::future<void>> others;
  others.reserve(lanes_.size() - 1);
  // If a thread cannot be had, this promise breaks, and none waits for a lane that never runs.
  std::promise<void> all_started;
  const std::shared_future<void> start = all_started.get_future();
  for (std::size_t lane = 1; lane < lanes_.size(); ++lane) {
    others.push_back(std::async(std::launch::async, [&, start, lane] {
      start.get();
      play_lane(lanes_[lane], lane, progress);
    }));
  }
  all_started.set_value();
  play_lane(lanes_[0], 0, progress);
  for (std::future<void>& other : others) other.get();
}

}  // namespace heddle::detail::cpu
