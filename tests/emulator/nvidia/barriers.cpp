// The barriers that live in shared memory.

#include "tests/emulator/nvidia/instructions.hpp"

namespace heddle::emulator {
namespace {

struct Barrier {
  int bytes;  // That are expected, less those that have landed.
  abi::u16 phase;
  abi::u8 arrivals;
  abi::u8 missing;

  void settle() {
    if (missing > 0 || bytes != 0) return;
    phase ^= 1;
    missing = arrivals;
  }
};

Barrier& barrier_at(Cluster& cluster, u32 address) {
  auto& barrier = *reinterpret_cast<Barrier*>(cluster.shared(address, sizeof(Barrier)));
  require(barrier.phase <= 1, "a barrier is used before it is initialised");
  return barrier;
}

}  // namespace

void init_barrier(Cluster& cluster, const Use& use) {
  const auto arrivals = use.get<abi::u8>(1);
  new (cluster.shared(use.get(0), sizeof(Barrier))) Barrier{0, 0, arrivals, arrivals};
}

void arrive_at_barrier(Cluster& cluster, const Use& use) {
  Barrier& barrier = barrier_at(cluster, use.get(0));
  require(barrier.missing > 0, "a barrier has too many arrivals");
  if (use.has("expect_tx")) barrier.bytes += use.get<int>(1);
  --barrier.missing;
  barrier.settle();
  cluster.wait_until({});  // Those that it lets through may overtake this lane.
}

void arrive_after_copies(Cluster& cluster, const Use& use) {
  Groups copies = std::exchange(cluster.lane().copies, {});
  copies.commit();
  cluster.later([copies, &barrier = barrier_at(cluster, use.get(0))]() mutable {
    copies.wait(0);
    require(barrier.missing > 0, "a barrier has too many arrivals");
    --barrier.missing;
    barrier.settle();
  });
}

void wait_at_barrier(Cluster& cluster, const Use& use) {
  const Barrier& barrier = barrier_at(cluster, use.get(0));
  cluster.wait_until([&barrier, parity = use.get(1)] { return barrier.phase != parity; });
}

void test_barrier(Cluster& cluster, const Use& use) {
  use.set(2, barrier_at(cluster, use.get(0)).phase != use.get(1) ? 1U : 0U);
}

void count_bytes(Cluster& cluster, u32 barrier, u32 bytes) {
  Barrier& it = barrier_at(cluster, barrier);
  it.bytes -= static_cast<int>(bytes);
  it.settle();
}

void send(Cluster& cluster, const Use& use) {
  const std::array words{use.get(1), use.get(2), use.get(3), use.get(4)};
  std::memcpy(cluster.shared(use.get(0), sizeof words), words.data(), sizeof words);
  count_bytes(cluster, use.get(5), sizeof words);
}

}  // namespace heddle::emulator
