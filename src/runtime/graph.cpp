#include "heddle/graph.hpp"

#include "core/error.hpp"
#include "device/open_rounds.hpp"
#include "runtime/flags.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

Graph::Graph(Stream& stream, const std::function<void()>& work) : device_(stream.device()) {
  if (!work) refuse("work is empty");
  Queue& queue = queue_of(stream);
  if (queue.capturing()) refuse("the stream is already being captured");
  state_ = queue.capture(work);
}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

void* Graph::native() const { return alive(state_, "graph").native(); }

void Graph::replay(Stream& stream) const {
  check_together("the graph", device_, "the stream", stream.device());
  Queue& queue = queue_of(stream);
  if (queue.capturing()) refuse("a graph cannot be replayed on a stream that is being captured");
  const Recording& recording = alive(state_, "graph");
  const Spanned& spanned = recording.spanned();
  if (spanned.empty()) {
    queue.replay(recording);
    return;
  }
  // A graph ends only with its transfers, so nothing in it can give up on a dead rank.
  for (const auto& rounds : spanned) rounds->precede(queue);
  const auto begin = mark_end_of(queue, device_);
  queue.replay(recording);
  const Watch watch{begin, mark_end_of(queue, device_), current_deadline()};
  for (const auto& rounds : spanned) rounds->add(queue, watch);
}

}  // namespace heddle
