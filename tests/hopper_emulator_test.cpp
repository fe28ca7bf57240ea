// Faults planted in the Hopper kernel, to show that its passing on the emulator means something.

#include "tests/faults.hpp"

namespace heddle::test {
namespace {

// One block takes four tiles, and refills the residual's slots within each.
constexpr const char* kGemm =
    "--device cuda:0 -m 256 -n 256 -k 256 --epilogue bias_residual "
    "--config tile=128x128x64,schedule=pingpong,swap=no,stages=6,split=1,grid=1";

class HopperEmulator : public OnHopper {
  void SetUp() override {
    if (!emulated()) GTEST_SKIP() << "the emulator is not on the library path";
    OnHopper::SetUp();
  }
};

TEST_F(HopperEmulator, PassesAKernelWithNoFault) {
  const Outcome outcome =
      run_with_fault(kGemm, "chunk % kSlots", "chunk - chunk / kSlots * kSlots");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.errors;
}

TEST_F(HopperEmulator, CatchesAMissingWait) {
  expect_caught(kGemm, "wait_for_mma<1>();", "", "should be");
  expect_caught(kGemm, "reads<kSlots - 1>", "reads<kSlots>", "should be");
}

TEST_F(HopperEmulator, CatchesAMissingFence) {
  expect_caught(kGemm, "if constexpr (kUsesTma) fence_shared_for_async();", "", "with no fence");
}

TEST_F(HopperEmulator, CatchesAWrongCount) {
  expect_caught(kGemm, "wanted ? Ring::kSlotBytes", "wanted ? 2 * Ring::kSlotBytes", "deadlock");
}

}  // namespace
}  // namespace heddle::test
