#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "device/processor.hpp"
#include "gpu/frees.hpp"
#include "gpu/side_streams.hpp"

namespace heddle::detail::gpu {

/// One device's scratch memory: an arena for each stream, and one for each capture on a stream.
class Arenas {
 public:
  /// New memory is `zeroed` for counters, which every launch leaves as it found them.
  Arenas(Driver& driver, Frees& frees, SideStreams& sides, bool zeroed)
      : driver_(driver), frees_(frees), sides_(sides), zeroed_(zeroed) {}

  Lease lease(StreamHandle stream, std::size_t bytes);
  /// Frees a stream's arena, in its order. During a capture it stays, for the stream's next user.
  void retire(StreamHandle stream);
  /// Gives up the arenas that destroyed graphs have left for later ones.
  void drop_spares();

 private:
  struct Block {
    void* memory = nullptr;
    std::size_t bytes = 0;
  };

  /// Streams are spread over several locks, since a lease holds one while it launches.
  struct Shard {
    std::mutex mutex;
    std::map<std::uint64_t, Block> eager;  // By the stream's id.
    std::map<std::pair<std::uint64_t, StreamHandle>, std::weak_ptr<Block>> captured;
  };

  Shard& shard_of(StreamHandle stream);
  void* eager_memory(Shard& shard, StreamHandle stream, std::size_t bytes);
  void* captured_memory(Shard& shard, StreamHandle stream, Capture capture, std::size_t bytes);
  Block spare_or_new(std::size_t bytes);

  Driver& driver_;
  Frees& frees_;
  SideStreams& sides_;
  bool zeroed_;
  std::array<Shard, 61> shards_;
  std::mutex
      spares_mutex_;  // The driver's own thread takes it, so no driver call is made under it.
  std::vector<Block> spares_;
};

}  // namespace heddle::detail::gpu
