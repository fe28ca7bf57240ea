#include <thread>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

/// Unless it splits k, the portable kernel needs no scratch, so on AMD the vendor's library takes
/// its place.
class ScratchMemory : public OnEachDevice {
 protected:
  /// Needs panels on the CPU, and repacked operands on Hopper.
  static Case needy(int64_t m = 300) { return plain(m, 520, 333); }
  bool needs_scratch() { return !on_gpu() || on_hopper() || on_amd(); }
  GemmOptions with(Scratch scratch = {}) {
    return {.provider = on_amd() ? Provider::vendor : Provider::heddle,
            .config = Config{needs_scratch() ? "" : "split=1,parts=parallel"},
            .scratch = scratch};
  }
  std::size_t wanted() { return Operands{needy(), stream()}.prepare(with()).scratch_bytes; }
};

INSTANTIATE_TEST_SUITE_P(, ScratchMemory, testing::Bool(), device_name);

struct CountingAllocator : Allocator {
  void* allocate(std::size_t bytes, Stream& stream) override {
    largest = std::max(largest, bytes);
    return static_cast<char*>(buffers.emplace_back(stream.device(), bytes + 2).data()) + 2;
  }
  void release(void* /*memory*/, Stream& /*stream*/) noexcept override { ++released; }

  std::vector<Workspace> buffers;
  std::size_t largest = 0;
  std::size_t released = 0;
};

TEST_P(ScratchMemory, EveryLimitHasAPlan) {
  Operands operands{needy(), stream()};
  ASSERT_EQ(wanted() > 0, needs_scratch());
  for (const std::size_t limit : {wanted(), wanted() - 1, wanted() / 3, std::size_t{0}}) {
    EXPECT_LE(operands.prepare(with({.limit = limit})).scratch_bytes, limit);
    expect_right(needy(), with({.limit = limit}));
  }
}

TEST_P(ScratchMemory, TheCallersBufferIsUsedAndNotExceeded) {
  constexpr std::byte kMark{0x5a};
  const std::size_t bytes = wanted() + 255;
  Workspace memory{device()};
  memory.write(std::vector(bytes + 4096, kMark));
  expect_right(needy(), with({std::span{static_cast<std::byte*>(memory.data()) + 1, bytes}}));

  const std::vector<std::byte> after = memory.read<std::byte>();
  EXPECT_EQ(after[0], kMark);
  EXPECT_EQ(std::count(after.end() - 4095, after.end(), kMark), 4095);
  if (emulated() || !on_amd()) {  // The real rocBLAS need not touch it.
    EXPECT_EQ(std::ranges::count(after, kMark) < std::ssize(after), needs_scratch());
  }
  expect_right(needy(), with({std::span<std::byte>{}}));
}

TEST_P(ScratchMemory, AnAllocatorGetsBackWhatItGave) {
  CountingAllocator allocator;
  const std::size_t limit = wanted() + 256;
  expect_right(needy(), with({.allocator = &allocator, .limit = limit}));
  EXPECT_EQ(allocator.buffers.size(), needs_scratch() ? 1 : 0);
  EXPECT_EQ(allocator.released, allocator.buffers.size());
  EXPECT_LE(allocator.largest, limit);
  EXPECT_THAT([&] { expect_right(needy(), with({std::span<std::byte>{}, &allocator})); },
              refuses("both a buffer and an allocator"));
}

TEST_P(ScratchMemory, TheArenaGrowsUnderEnqueuedWork) {
  std::vector<std::unique_ptr<Operands>> calls;
  for (const int64_t m : {100, 400, 900})
    calls.emplace_back(std::make_unique<Operands>(needy(m), stream()))->prepare(with());
  for (const auto& call : calls) call->multiply(with());
  for (const auto& call : calls) EXPECT_EQ(check(*call).fault, "");
}

TEST_P(ScratchMemory, AGraphKeepsItsOwn) {
  Operands small{needy(100), stream()};
  Operands large{needy(900), stream()};
  std::optional<Graph> dropped{std::in_place, stream(), [&] { small.multiply(with()); }};
  std::optional<Graph> kept;
  std::thread{[&] {
    kept.emplace(stream(), [&] { small.multiply(with()), large.multiply(with()); });
  }}.join();
  dropped.reset();
  expect_right(needy(2000), with());
  // These would take the place of scratch that was freed.
  const std::vector<char> pattern(large.prepare(with()).scratch_bytes, 'c');
  std::vector<Workspace> canaries;
  for (int i = 0; i < 4; ++i) canaries.emplace_back(device()).write(pattern);

  for (int replay = 0; replay < 2; ++replay) {
    small.reset_output();
    large.reset_output();
    kept.value().replay(stream());
    EXPECT_EQ(check(small).fault, "");
    EXPECT_EQ(check(large).fault, "");
  }
  for (const Workspace& canary : canaries) EXPECT_TRUE(canary.read<char>() == pattern);
}

TEST_P(ScratchMemory, ThreadsShareAStreamOrHaveTheirOwn) {
  std::array<std::jthread, 6> threads;
  for (int i = 0; i < 6; ++i) {
    threads.at(i) = std::jthread([this, i] {
      Stream own{device()};
      Operands operands{needy(200 + 8 * i), i % 2 == 0 ? own : stream()};
      for (int call = 0; call < 10; ++call) operands.multiply(with());
      EXPECT_EQ(check(operands).fault, "");
    });
  }
}

}  // namespace
}  // namespace heddle::test
