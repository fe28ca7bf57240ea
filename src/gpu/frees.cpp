#include "gpu/frees.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/waiting.hpp"

namespace heddle::detail::gpu {

void Frees::add(Free free) {
  const std::scoped_lock lock{list_mutex_};
  list_.push_back(std::move(free));
}

// What one free drops may ask for another, which the loop that is running then sees to.
void Frees::catch_up() {
  thread_local bool running = false;
  if (std::exchange(running, true)) return;
  quietly([&] {
    while (!may_wait() && free_one()) {
    }
  });
  running = false;
}

void* Frees::making_room(const std::function<void*()>& allocate) {
  while (true) {
    try {
      return allocate();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory || !free_one()) throw;
    }
  }
}

void Frees::between_waits(const std::function<void()>& load) {
  constexpr Seconds kLongest{0.25};  // Other threads may launch waits with no pause between them.
  outlast_waits();
  std::unique_lock lock{watch_mutex_, std::defer_lock};
  Patience{kLongest}.await([&] {
    lock.lock();
    prune();
    if (!streams_.empty()) lock.unlock();
    return lock.owns_lock();
  });
  load();
}

void Frees::outlast_waits() {
  std::unique_lock lock{watch_mutex_};
  std::vector<Watched*> all;
  all.reserve(streams_.size());
  for (auto& [id, watched] : streams_) ++all.emplace_back(&watched)->users;
  lock.unlock();
  for (const Watched* watched : all) quietly([&] { driver_.synchronize(watched->end); });
  lock.lock();
  for (Watched* watched : all) --watched->users;
}

bool Frees::may_wait() {
  const std::scoped_lock lock{watch_mutex_};
  prune();
  return !streams_.empty() || !graphs_.empty();
}

bool Frees::free_one() {
  std::unique_lock lock{list_mutex_};
  if (list_.empty()) return false;
  const Free free = std::exchange(list_.back(), nullptr);
  list_.pop_back();
  lock.unlock();
  quietly(free);
  return true;
}

void Frees::watch(StreamHandle stream, const std::function<void()>& launches) {
  if (const std::optional<Capture> capture = driver_.capture_of(stream)) {
    const auto life = std::make_shared<int>();
    std::unique_lock lock{watch_mutex_};
    prune();
    const bool first = graphs_.try_emplace(capture->id, life).second;
    lock.unlock();
    if (first) driver_.attach(capture->graph, life);
    launches();
    return;
  }

  const auto end_watch = [&](Watched* watched) {
    quietly([&] { driver_.record(watched->end, stream); });
    const std::scoped_lock lock{watch_mutex_};
    --watched->users;
  };
  const std::unique_ptr<Watched, decltype(end_watch)> watched{&begin_watch(stream), end_watch};
  launches();
}

bool Frees::adopt(std::uint64_t capture) {
  const std::scoped_lock lock{watch_mutex_};
  return graphs_.erase(capture) > 0;
}

Frees::Watched& Frees::begin_watch(StreamHandle stream) {
  const std::uint64_t id = driver_.id_of(stream);
  const std::scoped_lock lock{watch_mutex_};
  if (!streams_.contains(id)) {
    prune();
    streams_.emplace(id, Watched{driver_.create_event()});
  }
  Watched& watched = streams_.at(id);
  ++watched.users;
  return watched;
}

void Frees::prune() {
  std::erase_if(graphs_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(streams_, [&](const auto& entry) {
    const Watched& watched = entry.second;
    const bool over = watched.users == 0 && driver_.done(watched.end);
    if (over) driver_.destroy(watched.end);
    return over;
  });
}

}  // namespace heddle::detail::gpu
