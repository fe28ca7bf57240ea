#include <future>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

using enum DlrmResource::Buffer;
using Counts = DlrmResource::Counts;
using testing::ElementsAre;

constexpr auto kForward = DlrmResource::Direction::forward;
constexpr auto kBackward = DlrmResource::Direction::backward;

std::span<float> floats(std::span<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

HEDDLE_ON_EACH_DEVICE(DlrmResources);

TEST_P(DlrmResources, CarryBothDirectionsThereAndBack) {
  DlrmResource it{device(), Type::f32};
  it.resize(kForward, 4, 1, 1);
  it.resize(kBackward, 4, 1, 1);
  const auto view = [&](DlrmResource::Buffer buffer, int64_t rows, int64_t columns) {
    return row_major(it.data(buffer), Type::f32, rows, columns);
  };
  std::ranges::copy(std::array{2, 3, 5, 7}, floats(it.host(input)).begin());
  it.upload_inputs(kForward, stream());
  interact(view(input, 4, 1), view(output, 1, 7), stream());
  it.download_outputs(kForward, stream());
  stream().synchronize();
  EXPECT_THAT(floats(it.host(output)), ElementsAre(2, 6, 10, 15, 14, 21, 35));

  std::ranges::fill(floats(it.host(upstream)), 1);
  it.upload_inputs(kBackward, stream());
  interact_backward(view(input, 4, 1), view(upstream, 1, 7),
                    {view(grad, 4, 1), view(dense_grad, 1, 1)}, stream());
  it.download_outputs(kBackward, stream());
  stream().synchronize();
  EXPECT_THAT(floats(it.host(grad)), ElementsAre(15, 14, 12, 10));
  EXPECT_THAT(floats(it.host(dense_grad)), ElementsAre(1));

  for (const auto buffer : {input, upstream}) std::ranges::fill(floats(it.host(buffer)), 0);
  it.resize(kForward, {.input = 2});
  it.download_inputs(kForward, stream());
  stream().synchronize();
  EXPECT_THAT(floats(it.host(input)), ElementsAre(2, 3, 0, 0));
  EXPECT_THAT(floats(it.host(upstream)), testing::Each(0));
  EXPECT_EQ(floats(it.reference(grad)).size(), 4);
}

TEST_P(DlrmResources, OnlyGrowUntilTheyAreReset) {
  DlrmResource it{device(), Type::f16};
  const auto addresses = [&] {
    return std::array<void*, 4>{it.data(input), it.host(input).data(), it.data(output),
                                it.reference(output).data()};
  };
  const int64_t before = on_gpu() ? allocations_on(device()) : 0;
  it.resize(kForward, 27, 128, 100);
  const auto large = addresses();
  it.resize(kBackward, 27, 128, 2, {.pad_to = 8});
  EXPECT_EQ(it.counts(kForward), (Counts{345'600, 47'900}));
  EXPECT_EQ(it.counts(kBackward), (Counts{6912, 0, 960, 6912, 256}));
  EXPECT_EQ(it.capacities(kBackward), (Counts{345'600, 0, 960, 6912, 256}));
  it.resize(kForward, 27, 128, 1);
  EXPECT_EQ(it.capacities(kForward), (Counts{345'600, 47'900}));
  it.resize(kForward, 27, 128, 100);
  it.upload_inputs(kForward, stream());
  stream().synchronize();
  EXPECT_EQ(addresses(), large);

  it.reset();
  EXPECT_EQ(it.counts(kForward), Counts{});
  EXPECT_EQ(it.capacities(kBackward), Counts{});
  EXPECT_EQ(it.data(input), nullptr);
  EXPECT_EQ(on_gpu() ? allocations_on(device()) : 0, before);
}

TEST_P(DlrmResources, AFailureLeavesThemAsTheyWere) {
  DlrmResource it{device(), Type::bf16};
  it.resize(kForward, {10, 20});
  const void* const kept = it.data(input);
  const auto resizing = [&](const Counts& counts) {
    return [&, counts] { it.resize(kForward, counts); };
  };
  EXPECT_THAT(resizing({100, int64_t{1} << 50}), fails(ErrorCode::out_of_memory, ""));
  EXPECT_THAT(resizing({100, -1}), refuses("counts.output is -1"));
  EXPECT_THAT(resizing({.grad = 5}), refuses("counts.grad is 5"));
  EXPECT_THAT([&] { it.resize(kBackward, 27, 128, -1); }, refuses("batch is -1"));
  EXPECT_THAT([&] { it.resize(kBackward, 4096, 1 << 30, INT32_MAX); },
              fails(ErrorCode::out_of_memory, "more than any memory"));
  EXPECT_THAT([&] { DlrmResource(device(), Type::i8); }, refuses("type is i8"));
  if (on_gpu()) {
    Stream cpu{Device::cpu()};
    EXPECT_THAT([&] { it.upload_inputs(kForward, cpu); }, refuses("the stream is on cpu"));
  }
  EXPECT_EQ(it.capacities(kForward), (Counts{10, 20}));
  EXPECT_EQ(it.counts(kForward), (Counts{10, 20}));
  EXPECT_EQ(it.data(input), kept);
}

TEST_P(DlrmResources, OneIsSharedForEachTypeAndDevice) {
  const auto shared = [&](Type type) { return &DlrmResource::shared(device(), type); };
  std::future<DlrmResource*> elsewhere = std::async(std::launch::async, shared, Type::f16);
  const DlrmResource* const here = shared(Type::f16);
  EXPECT_EQ(elsewhere.get(), here);
  EXPECT_NE(shared(Type::f32), here);
  EXPECT_EQ(&DlrmResource::shared(Device::cpu(), Type::f16) == here, !on_gpu());
}

}  // namespace
}  // namespace heddle::test
