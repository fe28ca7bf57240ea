#pragma once

// A cluster of blocks that run together, as its instructions see it.

#include <array>
#include <cstring>
#include <deque>
#include <random>
#include <span>
#include <string_view>
#include <utility>

#include "kernels/abi/base.hpp"
#include "tests/emulator/fibers.hpp"

namespace heddle::emulator {

using abi::u32;
using abi::u64;
using Step = std::function<void()>;

inline constexpr u32 kWarpLanes = 32;

/// Throws what has gone wrong, unless a rule `holds`.
void require(bool holds, const char* fault);

/// One lane's use of an instruction. Operands are numbered as they appear in its text.
struct Use {
  std::string_view text;
  std::span<const u32> order;
  const Operand* operands;

  [[nodiscard]] bool has(std::string_view word) const {
    return text.find(word) != std::string_view::npos;
  }
  [[nodiscard]] void* at(u32 i) const { return operands[order[i]].value; }
  template <class T = u32>
  [[nodiscard]] T get(u32 i) const {
    alignas(u64) std::array<std::byte, sizeof(u64)> bytes{};
    std::memcpy(bytes.data(), at(i), std::min<std::size_t>(bytes.size(), operands[order[i]].bytes));
    return *reinterpret_cast<const T*>(bytes.data());
  }
  template <class T>
  void set(u32 i, T value) const {
    std::memcpy(at(i), &value, sizeof value);
  }
};
using Uses = std::array<const Use*, kWarpLanes>;

/// Asynchronous steps in groups. Each is taken as late as it may be, when its group is waited for.
class Groups {
 public:
  void add(Step step) { open_.push_back(std::move(step)); }
  void commit() { committed_.push_back(std::exchange(open_, {})); }
  void wait(u32 pending);
  [[nodiscard]] bool idle() const;

 private:
  std::vector<Step> open_;
  std::vector<std::vector<Step>> committed_;
};

struct Lane {
  std::function<bool()> may_go;
  bool ended = false;
  bool unfenced = false;  // It has touched shared memory since its last fence for TMA.
  bool polled = false;    // It has read a flag since its last such fence for global memory.
  u32 cluster_goal = 0;
  Groups copies;
  Groups stores;
};

struct Warp {
  std::array<Lane, kWarpLanes> lanes;
  u32 arrivals = 0;
  Uses uses{};
  Groups products;
};

struct Block {
  std::vector<Warp> warps;
  u32 arrivals = 0;
  u32 running = 0;
};

class Cluster {
 public:
  Cluster(const Kernel& kernel, Grid grid, const void* argument);
  void run(u32 first_block);

  // The rest is for the lane that runs.

  [[nodiscard]] const Running& place() const { return running_; }
  [[nodiscard]] u32 rank() const { return rank_of(running_.shared_address); }
  Warp& warp() { return blocks_[rank()].warps[running_.thread / kWarpLanes]; }
  Lane& lane() { return warp().lanes[running_.thread % kWarpLanes]; }

  /// An address names a block of the cluster, and a place in its shared memory.
  static u32 rank_of(u32 address) { return address >> 24; }
  static u32 in_block(u32 rank, u32 address) { return rank << 24 | (address & 0xff'ffff); }
  /// The access must be aligned to its size.
  unsigned char* shared(u32 address, u32 bytes);

  void wait_until(std::function<bool()> condition);
  /// The last of the warp's lanes to come does the `work` for all of them.
  void together(const Use& use, const std::function<void(const Uses&)>& work);
  void sync_block();
  void arrive_at_cluster();
  void wait_for_cluster();
  /// Takes a step once no lane can go on, in no particular order.
  void later(Step step) { in_flight_.push_back(std::move(step)); }

 private:
  bool run_warp(u32 rank, u32 warp);
  bool run_lane(u32 rank, u32 thread);

  Grid grid_;
  Running& running_;
  Fibers fibers_;
  std::unique_ptr<SharedMemory[]> shared_;
  std::vector<Block> blocks_;
  std::deque<Step> in_flight_;
  std::minstd_rand random_;
  u32 first_block_ = 0;
  u32 arrivals_ = 0;
};

/// Does what a statement of PTX says, for the lane that runs.
void execute(Cluster& cluster, const char* ptx, const Operand* operands);

}  // namespace heddle::emulator
