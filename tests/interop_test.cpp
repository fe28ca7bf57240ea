// Heddle beside a program's own use of CUDA or HIP.

#include <thread>

#include "gpu/cuda/api.hpp"
#include "gpu/hip/api.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using detail::gpu::StreamHandle;

class GpuInterop : public OnGpu {
 protected:
  StreamHandle handle() { return static_cast<StreamHandle>(stream().native()); }

  /// Captures in the strictest mode, as PyTorch does, and replays.
  void capture_and_replay(const std::function<void()>& work) {
    using Functions = const detail::gpu::Functions;
    Functions& api = on_amd() ? static_cast<Functions&>(detail::hip::api()) : detail::cuda::api();
    detail::gpu::GraphHandle graph = nullptr;
    detail::gpu::ReplayHandle replay = nullptr;
    void* popped = nullptr;
    if (!on_amd()) detail::cuda::api().cuCtxPushCurrent_v2(device().native());
    ASSERT_EQ(api.begin_capture(handle(), 0), 0);
    work();
    ASSERT_EQ(api.end_capture(handle(), &graph), 0);
    ASSERT_EQ(api.instantiate(&replay, graph, 0), 0);
    api.destroy_graph(graph);
    ASSERT_EQ(api.replay(replay, handle()), 0);
    api.destroy_replay(replay);
    if (!on_amd()) detail::cuda::api().cuCtxPopCurrent_v2(&popped);
  }
};

TEST_F(GpuInterop, AColdCallCanBeCaptured) {
  for (const Provider provider : {Provider::heddle, Provider::vendor}) {
    Operands operands{plain(301, 203, 4001), stream()};
    capture_and_replay([&] {
      Stream borrowed = Stream::borrow(device(), handle());
      gemm(operands.a.view(0), operands.b.view(0), operands.d.view(0), borrowed,
           {.provider = provider});
    });
    EXPECT_EQ(check(operands).fault, "");
  }
}

TEST_F(GpuInterop, ObjectsMayDieDuringACapture) {
  Operands operands{plain(301, 203, 401), stream()};
  auto borrowed = std::make_unique<Stream>(Stream::borrow(device(), handle()));
  auto memory = std::make_unique<Workspace>(device(), 1 << 24);
  gemm(operands.a.view(0), operands.b.view(0), operands.d.view(0), *borrowed);
  operands.reset_output();
  capture_and_replay([&] {
    operands.multiply();
    borrowed.reset();
    memory.reset();
    operands.multiply();
  });
  EXPECT_EQ(check(operands).fault, "");
}

TEST_F(GpuInterop, TheDefaultStreamsCanBeBorrowed) {
  for (const std::uintptr_t native : {0, 1, 2}) {
    Stream borrowed = Stream::borrow(device(), std::bit_cast<void*>(native));
    Operands operands{plain(301, 203, 401), borrowed};
    operands.multiply();
    EXPECT_EQ(check(operands).fault, "");
  }
}

TEST_F(GpuInterop, ANewThreadNeedsNoContextAndKeepsNone) {
  std::thread{[&] {
    expect_right(plain(64, 64, 64));
    expect_right(plain(64, 64, 64), {.provider = Provider::vendor});
    if (on_amd()) return;
    void* current = this;
    detail::cuda::api().cuCtxGetCurrent(&current);
    EXPECT_EQ(current, nullptr);
  }}.join();
}

TEST_F(GpuInterop, AChildForkedAfterUseGetsAnError) {
  expect_in_child([&] {
    EXPECT_THAT([&] { stream().synchronize(); }, fails(ErrorCode::unavailable, "forked"));
  });
}

}  // namespace
}  // namespace heddle::test
