#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <future>
#include <thread>

#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

TEST_F(OnCpu, EveryInstructionSetTypeAndLayout) {
  const std::vector<Config> configs = candidates_for(plain(8, 8, 8), device(), {});
  ASSERT_FALSE(configs.empty());
  for (const Config& config : configs) {
    const Config kernel{config.text().substr(0, config.text().find(','))};
    for (const Type type : kInputs) {
      for (const char* layout : {"rrr", "ccr", "rcc"}) {
        Case problem = plain(61, 75, 270, layout, type);
        problem.c = problem.d;
        problem.beta = 2;
        expect_right(problem, {.config = kernel});
      }
    }
  }
}

TEST_F(OnCpu, PinnedTilesAndThreads) {
  for (const char* pins : {"tile=12x32x1,grid=1", "tile=96x64x100,grid=7", "grid=3"}) {
    expect_right(plain(200, 150, 301, "rcr", Type::f32), {.config = Config{pins}});
  }
  const auto pinning = [&](const char* pins) {
    return [=, this] { expect_right(plain(8, 8, 8), {.config = Config{pins}}); };
  };
  EXPECT_THAT(pinning("tile=5x32x8"), fails(ErrorCode::unsupported, "a tile is a multiple of"));
  EXPECT_THAT(pinning("dies=3"), fails(ErrorCode::unsupported, "the CPU has no knob 'dies'"));
  EXPECT_THAT(pinning("kernel=hopper"), fails(ErrorCode::unsupported, "has no such kernel"));
  EXPECT_THAT(pinning("grid=100000"), fails(ErrorCode::unsupported, "at most 1024 threads"));
}

TEST_F(OnCpu, OffsetsPastFourBillionElements) {
  constexpr int64_t kFar = (int64_t{1} << 32) + 8;
  constexpr std::size_t kBytes = 4 * (kFar + 16);
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto* x = static_cast<float*>(memory);
  x[0] = 2, x[kFar] = 3, x[1] = 5, x[kFar + 1] = 7;

  gemm(row_major(x, Type::f32, 2, 1, kFar), column_major(x + 1, Type::f32, 1, 2, kFar),
       row_major(x + 2, Type::f32, 2, 2, kFar), stream());
  const auto one = [&](int at) { return row_major(x + at, Type::f32, 1, 1).batched(2, kFar); };
  gemm(one(0), one(1), one(4), stream());
  stream().synchronize();
  EXPECT_THAT(std::vector(x + 2, x + 5), testing::ElementsAre(10, 14, 10));
  EXPECT_THAT(std::vector(x + kFar + 2, x + kFar + 5), testing::ElementsAre(15, 21, 21));
  munmap(memory, kBytes);
}

TEST_F(OnCpu, ABorrowedStreamIsSynchronous) {
  Stream here = Stream::borrow(device(), nullptr);
  const std::vector<double> a{1, 2, 3, 4};
  std::vector<double> d(4);
  gemm(row_major(a.data(), Type::f64, 2, 2), row_major(a.data(), Type::f64, 2, 2),
       row_major(d.data(), Type::f64, 2, 2), here);
  EXPECT_THAT(d, testing::ElementsAre(7, 10, 15, 22));
  EXPECT_THAT([&] { Stream::borrow(device(), &d); }, refuses("no native streams"));
}

TEST_F(OnCpu, TheLongestEpilogueRunsOnASmallStack) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's frames are larger";
#endif
  const auto multiply = [](void* /*unused*/) -> void* {
    Stream here = Stream::borrow(Device::cpu(), nullptr);
    const std::vector<double> a(300, 1);
    std::vector<double> d(300);
    Expr doubled = acc();
    for (int i = 1; i < 64; ++i) doubled = doubled + doubled;
    gemm(row_major(a.data(), Type::f64, 1, 1), row_major(a.data(), Type::f64, 1, 300),
         row_major(d.data(), Type::f64, 1, 300), here, {.epilogue = {doubled}});
    EXPECT_THAT(d, testing::Each(0x1p63));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, multiply, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST_F(OnCpu, AForkedChildCanMultiply) {
  const Case problem = plain(300, 300, 300);
  expect_right(problem);
  expect_in_child([&] { expect_right(problem); });
}

TEST_F(OnCpu, AForkedChildDoesNotWaitForItsParentsWork) {
  std::promise<void> forked;
  stream().enqueue([gate = forked.get_future().share()] { gate.wait(); });
  Event event{device()};
  event.record(stream());
  expect_in_child(
      [&] { EXPECT_THAT([&] { event.synchronize(); }, fails(ErrorCode::unavailable, "forked")); });
  forked.set_value();
}

TEST(Support, NoChildIsForkedWhileAThreadAllocates) {
  std::atomic<bool> done = false;
  std::promise<void> forked;
  const std::jthread busy{[&, gate = forked.get_future()] {
    const std::vector blocks(100'000, std::vector<char>(64));
    done = true;
    gate.wait();
  }};
  expect_in_child([&] { EXPECT_TRUE(done); });
  forked.set_value();
}

}  // namespace
}  // namespace heddle::test
