// What only the emulated machine can show: planted faults, several devices, other versions of HIP,
// and how AMD's libraries are called.

#include <fmt/format.h>

#include <thread>

#include "gpu/gpu.hpp"
#include "gpu/hip/api.hpp"
#include "gpu/hip/hip.hpp"
#include "runtime/registry.hpp"
#include "tests/faults.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;

class Emulator : public OnDevice {
  void SetUp() override {
    if (!emulated()) GTEST_SKIP() << "the emulator is not on the library path";
    open("hip:0");
  }

 protected:
  static int current_device() {
    int device = -1;
    detail::hip::api().hipGetDevice(&device);
    return device;
  }
};

std::string gemm_with(std::string_view pins) {
  return fmt::format("--device hip:0 -m 128 -n 64 -k 256 --config {}", pins);
}

constexpr const char* kInStep = "tile=64x64x64,schedule=cooperative,grid=1";

TEST_F(Emulator, PassesAKernelWithNoFault) {
  EXPECT_EQ(run_with_fault(gemm_with(kInStep), "lane % 16", "lane - lane / 16 * 16").status, 0);
}

TEST_F(Emulator, CatchesAWrongLaneLayout) {
  const std::string in_step = gemm_with(kInStep);
  expect_caught(in_step, "4 * (lane / 16) + i", "4 * (3 - lane / 16) + i", "should be");
  expect_caught(in_step, "{lane % 16, lane / 16 *", "{lane / 4, lane % 4 *", "should be");
}

TEST_F(Emulator, CheckPrintsACommandThatFindsItsFaultAgain) {
  const auto check = [](std::string_view arguments) {
    return run_with_fault(arguments, "{lane % 16, lane / 16 *", "{lane / 4, lane % 4 *", "check");
  };
  const Outcome first = check("--device hip:0 --first 1 --cases 2");
  ASSERT_EQ(first.status, 1) << first.out << first.errors;
  const std::string_view lead = "  heddle check ";
  const std::size_t start = first.out.find(lead) + lead.size();
  const std::size_t end = first.out.find('\n', start);
  const Outcome again = check(first.out.substr(start, end - start));
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.errors, testing::HasSubstr("[1/1] on hip:0, 1 failed"));
  EXPECT_THAT(again.out, testing::StartsWith(first.out.substr(0, end)));
}

TEST_F(Emulator, CatchesADroppedBarrier) {
  expect_caught(gemm_with(kInStep), "          wait_for_stage<C>();", "", "should be");
  const std::string in_turn = gemm_with("tile=128x64x64,warps=4x2,schedule=pingpong");
  expect_caught(in_turn, "set_priority<0>();\n      sync_phase();", "", "should be");
  expect_caught(in_turn, "if (warp < kGroupWarps) sync_phase();", "", "others wait at a barrier");
}

TEST_F(Emulator, EachDeviceHasItsOwnKernelsAndMemory) {
  detail::hip::api().hipSetDevice(3);
  std::vector<Workspace> memory;
  for (const char* name : {"hip:0", "hip:1", "hip:2"}) {
    open(name);
    expect_right(plain(40, 40, 144, "rcr", Type::i8));
    EXPECT_EQ(Device::owning(memory.emplace_back(device(), 256).data()), device());
  }
  EXPECT_EQ(current_device(), 3);

  const auto view = [&](int i) { return row_major(memory[i].data(), Type::f16, 8, 8); };
  EXPECT_THAT([&] { gemm(view(0), view(1), view(2), stream()); },
              refuses("A is on hip:0, but the stream is on hip:2"));
  EXPECT_THAT([&] { Stream::borrow(Device::named("hip:0"), stream().native()); },
              refuses("the stream is of hip:2, not of hip:0"));
}

TEST_F(Emulator, AStreamWaitsForAnotherDevicesEvent) {
  Operands operands{plain(200, 200, 400), stream()};
  Event done{device()};
  operands.multiply();
  done.record(stream());
  Stream other{Device::named("hip:1")};
  other.wait(done);
  other.synchronize();
  EXPECT_TRUE(done.done());
}

TEST_F(Emulator, AnUnsupportedTargetIsNamed) {
  Stream other{Device::named("hip:3")};
  EXPECT_THAT([&] { Operands(plain(8, 8, 8), other).multiply(); },
              fails(ErrorCode::unsupported, "is gfx1100, and Heddle needs"));
  EXPECT_THAT(run_heddle("devices").out, HasSubstr("not usable: Emulated GPU 3 is gfx1100"));
}

TEST_F(Emulator, AnOldRuntimeIsNamed) {
  const auto gemm_on = [](const char* device, const char* version) {
    return run_heddle(fmt::format("gemm -m 8 -n 8 -k 8 --warm --repeat 1 --device {}", device),
                      fmt::format("EMULATED_HIP_VERSION={}", version));
  };
  EXPECT_THAT(gemm_on("hip:0", "5.7").errors, HasSubstr("found HIP 5.7, but Heddle needs 6.3"));
  EXPECT_THAT(gemm_on("hip:2", "6.4").errors, HasSubstr("found HIP 6.4, but gfx950 needs 7.0"));
  EXPECT_EQ(gemm_on("cpu", "5.7").status, 0);

  // ROCm 6 has other names for hipBLAS's functions. The race runs both libraries.
  const Outcome older = gemm_on("hip:0", "6.3");
  EXPECT_EQ(older.status, 0) << older.errors;
  EXPECT_THAT(older.out, HasSubstr("BLAS of HIP 6.3"));
}

TEST_F(Emulator, ACompilerOfAnotherRocmIsNotTaken) {
  const TemporaryFolder runtime;
  const TemporaryFolder other;
  const std::filesystem::path library =
      detail::hip::api().library.folder() + "/libheddle_emulator.so";
  copy(library, runtime.path / "libamdhip64.so.7");
  copy(library, other.path / "libhiprtc.so");
  const std::string path =
      fmt::format("LD_LIBRARY_PATH='{}:{}'", runtime.path.string(), other.path.string());
  EXPECT_THAT(run_heddle("devices", path).out, HasSubstr("not usable: hipRTC"));
  EXPECT_THAT(run_heddle("gemm -m 8 -n 8 -k 8 --list", path).errors,
              HasSubstr("using the CPU, since hip:0 is not usable: hipRTC"));

  copy(library, runtime.path / "libhiprtc.so");
  EXPECT_THAT(run_heddle("devices", path).out, testing::Not(HasSubstr("not usable: hipRTC")));
}

TEST_F(Emulator, ALaunchHasNoMoreSharedMemoryThanItsKernelWasLoadedFor) {
  auto& gpu = static_cast<detail::gpu::Gpu&>(detail::processor_of(device()));
  const detail::gpu::Launch launch{.function = gpu.modules().get(detail::idle_source()),
                                   .shared_bytes = 8};
  const int unused = 0;
  EXPECT_THAT([&] { gpu.driver().launch(launch, &unused, nullptr); },
              fails(ErrorCode::device_failure, "loaded for 0 bytes"));
}

TEST(EmulatorProcess, AChildForkedAfterAViewStartedHipGetsAnError) {
  if (!emulated()) GTEST_SKIP() << "the emulator is not on the library path";
  detail::hip::api();
  const int on_host = 0;
  EXPECT_EQ(Device::owning(&on_host), Device::cpu());
  expect_in_child([] {
    EXPECT_THAT([] { detail::hip::open_devices(); }, fails(ErrorCode::unavailable, "forked"));
  });
}

TEST(EmulatorProcess, AChildForkedBeforeTheFirstUseHasTheGpu) {
  if (!emulated()) GTEST_SKIP() << "the emulator is not on the library path";
  expect_in_child([] {
    Stream stream{Device::named("hip:0")};
    Operands operands{plain(40, 24, 64), stream};
    operands.multiply({});
    EXPECT_EQ(check(operands).fault, "");
  });
}

class EmulatorBlas : public Emulator, public testing::WithParamInterface<const char*> {
 protected:
  GemmOptions options_{.provider = Provider::vendor,
                       .config = Config{std::string{"kernel="} + GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(, EmulatorBlas, testing::Values("rocblas", "hipblas"),
                         [](const auto& it) { return it.param; });

TEST_P(EmulatorBlas, EveryTypeLayoutAndBatchStride) {
  std::mt19937 random{5};
  for (const Type input : {Type::f16, Type::bf16, Type::f32, Type::f64, Type::i8}) {
    for (const char* layout : kLayouts) {
      const Type sum = detail::info(input).sum;
      Case problem =
          plain(21, 34, 19, layout, input, bits(input) == 16 ? pick(random, {input, sum}) : sum,
                pick(random, {1, 3}));
      problem.c = Layout::stacked(problem.d.type, problem.d.shape, layout[2], 40);
      problem.a.strides.batch += 7;
      problem.d.strides.batch += 5;
      pick(random, {&problem.a, &problem.b, &*problem.c})->strides.batch = 0;
      problem.alpha = -2;
      problem.beta = pick(random, {0, 3});
      expect_right(problem, options_);
      problem.c.reset();
      problem.c_is_d = true;
      expect_right(problem, options_);
    }
  }
  EXPECT_THAT([&] { expect_right(plain(8, 8, 8, "rcr", Type::f16, Type::bf16), options_); },
              fails(ErrorCode::unsupported, "BLAS cannot make from f16"));
}

TEST_P(EmulatorBlas, ThreadsAndStreamsShareOneHandleForEachDevice) {
  int (*const handles)(int) = detail::hip::api().library["emulator_blas_handles"];
  const std::array before{handles(0), handles(1), handles(2)};
  {
    std::array<std::jthread, 12> threads;
    for (int i = 0; i < 12; ++i) {
      threads.at(i) = std::jthread([&, i] {
        Stream own{Device::named(i % 3 == 0 ? "hip:1" : "hip:2")};
        Operands operands{plain(60 + i, 50, 70), own};
        for (int call = 0; call < 20; ++call) operands.multiply(options_);
        EXPECT_EQ(check(operands).fault, "");
      });
    }
  }
  EXPECT_THAT((std::array{handles(0), handles(1), handles(2)}),
              testing::ElementsAre(before[0], before[1] + 1, before[2] + 1));
}

TEST_P(EmulatorBlas, NeedsNoScratch) {
  options_.scratch.limit = 0;
  expect_right(plain(20, 30, 40), options_);
}

}  // namespace
}  // namespace heddle::test
