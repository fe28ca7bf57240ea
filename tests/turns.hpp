#pragma once

#include <deque>
#include <map>
#include <thread>

#include "tests/support.hpp"

namespace heddle::test {

/// What a rank sends never depends on what it receives. So all ranks run once to leave their
/// messages here, and then again to be given them, late.
class Turns {
 public:
  Turns(Device device, int size) : device_(device), size_(size) {}

  /// `part` is told whether what it receives is real, and its results count.
  void play(const std::function<void(Ranks&, bool)>& part) {
    for (const bool real : {false, true}) {
      for (int rank = 0; rank < size_; ++rank) {
        SCOPED_TRACE(fmt::format("rank {} of {}", rank, size_));
        sent_ = received_ = std::vector<std::size_t>(size_);
        exchanges = 0;
        Ranks ranks{device_, rank, size_, [=, this](auto sends, auto receives, Stream& stream) {
                      exchange(rank, real, sends, receives, stream);
                    }};
        part(ranks, real);
        for (int peer = 0; real && peer < size_; ++peer)
          EXPECT_EQ(received_[peer], (post_[{peer, rank}].size()));
      }
    }
  }

  int exchanges = 0;  // Of the rank whose turn it is.

 private:
  void exchange(int rank, bool real, std::span<const Message> sends,
                std::span<const Message> receives, Stream& stream) {
    ++exchanges;
    for (const auto& [peer, data, bytes] : sends) {
      std::deque<Workspace>& line = post_[{rank, peer}];
      if (!real) line.emplace_back(device_, bytes);
      stream.copy(line.at(sent_[peer]++).data(), data, bytes);
    }
    if (real) stream.enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds{2}); });
    for (const auto& [peer, data, bytes] : receives) {
      if (real) {
        const Workspace& message = post_[{peer, rank}].at(received_[peer]++);
        ASSERT_EQ(message.size(), bytes);
        stream.copy(data, message.data(), bytes);
      } else if (exchanges == 1) {
        stream.copy(data, sends[0].data, bytes);  // The peers agree with the first prepare.
      }
    }
  }

  Device device_;
  int size_;
  std::map<std::pair<int, int>, std::deque<Workspace>> post_;
  std::vector<std::size_t> sent_, received_;
};

}  // namespace heddle::test
