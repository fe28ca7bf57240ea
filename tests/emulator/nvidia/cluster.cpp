// Runs a cluster with a fiber for each lane. Warps take turns of random lengths, and whatever is
// asynchronous happens as late as it may. So a missing wait shows, as a read of poison or of
// another stage, and a wrong count as a deadlock.

#include "tests/emulator/nvidia/cluster.hpp"

#include <algorithm>
#include <stdexcept>

namespace heddle::emulator {
namespace {

thread_local Cluster* current = nullptr;

/// Counts one more of `size` in, and gives the count at which all of them have come.
u32 arrive(u32& arrivals, u32 size) { return abi::round_up(++arrivals, size); }

}  // namespace

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error{fault};
}

void Groups::wait(u32 pending) {
  for (; committed_.size() > pending; committed_.erase(committed_.begin())) {
    for (const Step& step : committed_.front()) step();
  }
}

bool Groups::idle() const {
  return open_.empty() && std::ranges::all_of(committed_, &std::vector<Step>::empty);
}

Cluster::Cluster(const Kernel& kernel, Grid grid, const void* argument)
    : grid_(grid),
      running_(kernel.running()),
      fibers_(grid.cluster * grid.threads, [&kernel, argument] { kernel.run(argument); }),
      shared_(std::make_unique_for_overwrite<SharedMemory[]>(grid.cluster)) {
  running_ = {.threads = grid.threads,
              .blocks = grid.blocks,
              .execute = [](const char* ptx, const Operand* it) { execute(*current, ptx, it); }};
}

void Cluster::run(u32 first_block) {
  const u32 warps = abi::ceil_div(grid_.threads, kWarpLanes);
  first_block_ = first_block;
  blocks_.assign(grid_.cluster, {std::vector<Warp>(warps), 0, grid_.threads});
  for (u32 rank = 0; rank < grid_.cluster; ++rank) shared_[rank].poison();

  while (std::ranges::any_of(blocks_, &Block::running)) {
    bool moved = false;
    for (u32 i = 0, first = random_(); i < grid_.cluster * warps; ++i)
      moved |= run_warp((first + i) / warps % grid_.cluster, (first + i) % warps);
    if (moved) continue;
    require(!in_flight_.empty(), "deadlock: every lane waits");
    std::swap(in_flight_.front(), in_flight_[random_() % in_flight_.size()]);
    in_flight_.front()();
    in_flight_.pop_front();
  }
  require(in_flight_.empty(), "a cluster ended before its copies had landed");
  for (u32 rank = 0; rank < grid_.cluster; ++rank) shared_[rank].check_past(grid_.shared_bytes);
}

bool Cluster::run_warp(u32 rank, u32 warp) {
  const u32 end = std::min((warp + 1) * kWarpLanes, grid_.threads);
  for (bool ever = false;; ever = true) {
    bool moved = false;
    for (u32 thread = warp * kWarpLanes; thread < end; ++thread) moved |= run_lane(rank, thread);
    if (!moved || random_() % 8 == 0) return moved || ever;
  }
}

bool Cluster::run_lane(u32 rank, u32 thread) {
  Lane& it = blocks_[rank].warps[thread / kWarpLanes].lanes[thread % kWarpLanes];
  if (it.ended || (it.may_go && !it.may_go())) return false;
  running_.thread = thread;
  running_.block = first_block_ + rank;
  running_.shared = shared_[rank].bytes;
  running_.shared_address = in_block(rank, 0);
  it.ended = fibers_.resume(rank * grid_.threads + thread);
  if (it.ended) {
    require(it.stores.idle(), "a lane ended while TMA still read shared memory for it");
    --blocks_[rank].running;
  }
  return true;
}

unsigned char* Cluster::shared(u32 address, u32 bytes) {
  const u32 rank = rank_of(address);
  const u32 offset = in_block(0, address);
  require(rank < grid_.cluster && blocks_[rank].running > 0,
          "a block's memory is used after its end");
  require(offset + bytes <= grid_.shared_bytes, "an address is past the shared memory");
  require(offset % bytes == 0, "an address in shared memory is misaligned");
  return shared_[rank].bytes + offset;
}

void Cluster::wait_until(std::function<bool()> condition) {
  lane().may_go = std::move(condition);
  fibers_.park();
}

void Cluster::together(const Use& use, const std::function<void(const Uses&)>& work) {
  Warp& own = warp();
  own.uses.at(running_.thread % kWarpLanes) = &use;
  const u32 goal = arrive(own.arrivals, kWarpLanes);
  if (own.arrivals == goal) {
    require(std::ranges::all_of(own.uses,
                                [&](const Use* it) { return it->text.data() == use.text.data(); }),
            "the lanes of a warp went different ways");
    work(own.uses);
  }
  wait_until([&own, goal] { return own.arrivals >= goal; });
}

void Cluster::sync_block() {
  u32& arrivals = blocks_[rank()].arrivals;
  wait_until([&arrivals, goal = arrive(arrivals, grid_.threads)] { return arrivals >= goal; });
}

void Cluster::arrive_at_cluster() {
  lane().cluster_goal = arrive(arrivals_, grid_.cluster * grid_.threads);
}

void Cluster::wait_for_cluster() {
  wait_until([this, goal = lane().cluster_goal] { return arrivals_ >= goal; });
}

void run_on_nvidia(const Kernel& kernel, Grid grid, const void* argument) {
  Cluster cluster{kernel, grid, argument};
  current = &cluster;
  for (u32 first = 0; first < grid.blocks; first += grid.cluster) cluster.run(first);
  current = nullptr;
}

}  // namespace heddle::emulator
