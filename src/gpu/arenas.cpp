#include "gpu/arenas.hpp"

#include <algorithm>
#include <utility>

namespace heddle::detail::gpu {

Arenas::Shard& Arenas::shard_of(StreamHandle stream) {
  return shards_.at(std::hash<StreamHandle>{}(stream) % shards_.size());
}

Lease Arenas::lease(StreamHandle stream, std::size_t bytes) {
  Shard& shard = shard_of(stream);
  std::unique_lock lock{shard.mutex};
  const std::optional<Capture> capture = driver_.capture_of(stream);
  void* memory = capture ? captured_memory(shard, stream, *capture, bytes)
                         : eager_memory(shard, stream, bytes);
  return {static_cast<std::byte*>(memory), std::move(lock)};
}

void Arenas::retire(StreamHandle stream) {
  Shard& shard = shard_of(stream);
  const std::scoped_lock lock{shard.mutex};
  if (shard.eager.empty() || driver_.capture_of(stream)) return;
  const auto arena = shard.eager.extract(driver_.id_of(stream));
  if (arena && arena.mapped().memory != nullptr)
    driver_.free_in_order(arena.mapped().memory, stream);
}

void Arenas::drop_spares() {
  std::unique_lock lock{spares_mutex_};
  const std::vector<Block> spares = std::exchange(spares_, {});
  lock.unlock();
  for (const Block& spare : spares) frees_.add([this, spare] { driver_.free(spare.memory); });
}

void* Arenas::eager_memory(Shard& shard, StreamHandle stream, std::size_t bytes) {
  Block& arena = shard.eager[driver_.id_of(stream)];
  if (arena.bytes < bytes) {
    if (void* old = std::exchange(arena, {}).memory) driver_.free_in_order(old, stream);
    void* memory = frees_.making_room([&] { return driver_.allocate_in_order(bytes, stream); });
    if (zeroed_) driver_.fill(memory, {}, bytes, stream);
    arena = {memory, bytes};
  }
  return arena.memory;
}

void* Arenas::captured_memory(Shard& shard, StreamHandle stream, Capture capture,
                              std::size_t bytes) {
  std::erase_if(shard.captured, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Block>& current = shard.captured[{capture.id, stream}];
  std::shared_ptr<Block> arena = current.lock();
  if (arena && arena->bytes >= bytes) return arena->memory;

  // The graph keeps every arena that it outgrows, so each is half as large again as the last.
  const Block block = spare_or_new(arena ? std::max(bytes, arena->bytes / 2 * 3) : bytes);
  arena = std::shared_ptr<Block>(new Block{block}, [this](Block* unused) {
    const std::unique_ptr<Block> owned{unused};
    const std::scoped_lock lock{spares_mutex_};
    spares_.push_back(*owned);
  });
  driver_.attach(capture.graph, arena);
  current = arena;
  return block.memory;
}

Arenas::Block Arenas::spare_or_new(std::size_t bytes) {
  std::unique_lock lock{spares_mutex_};
  std::ranges::sort(spares_, {}, &Block::bytes);
  const auto spare = std::ranges::lower_bound(spares_, bytes, {}, &Block::bytes);
  if (spare != spares_.end()) {
    const Block block = *spare;
    spares_.erase(spare);
    return block;
  }
  lock.unlock();
  drop_spares();
  frees_.catch_up();
  const Block block{frees_.making_room([&] { return driver_.allocate(bytes); }), bytes};
  if (zeroed_) sides_.run([&](StreamHandle side) { driver_.fill(block.memory, {}, bytes, side); });
  return block;
}

}  // namespace heddle::detail::gpu
