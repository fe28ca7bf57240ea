#pragma once

#include <gmock/gmock.h>

#include <array>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "harness/check.hpp"
#include "harness/outline.hpp"
#include "harness/random_case.hpp"
#include "heddle/heddle.hpp"
#include "tests/files.hpp"

namespace heddle::test {

using harness::Case;
using harness::kFp8;
using harness::kInputs;
using harness::kScaleBlocks;
using harness::Layout;
using harness::Operands;
using harness::outputs_of;
using harness::pick;
using harness::Values;
using std::int64_t;

inline constexpr std::array kLayouts{"rrr", "rrc", "rcr", "rcc", "crr", "crc", "ccr", "ccc"};

/// Packed matrices of small integers, so that the result must be exact.
Case plain(int64_t m, int64_t n, int64_t k, const std::string& layout = "rcr",
           Type input = Type::bf16, std::optional<Type> output = {}, int64_t batch = 1);

/// Matches a function that throws an Error of this code, with these words in its message.
/// It calls the function, so two of these in an AllOf would call it twice.
testing::Matcher<std::function<void()>> fails(ErrorCode code, const std::string& words);
inline auto refuses(const std::string& words) { return fails(ErrorCode::invalid_argument, words); }

/// Skips the test if `open` throws. Where HEDDLE_TEST_NEEDS_COMPILERS is set, as in CI, it fails.
void skip_without(const std::function<void()>& open);

/// Whether the emulated GPUs stand in for real ones.
bool emulated();

/// How many allocations Heddle holds on a GPU.
std::int64_t allocations_on(Device gpu);

/// A test with a stream. It is skipped, with the reason, if its device is missing.
class OnDevice : public testing::Test {
 protected:
  void open(const std::string& name);
  /// The first GPU of either maker.
  void open_gpu();
  Stream& stream() { return *stream_; }
  Device device() { return stream_->device(); }
  bool on_gpu() { return device() != Device::cpu(); }
  bool on_amd() { return device().name().starts_with("hip"); }
  /// Whether large problems are quick.
  bool on_real_gpu() { return on_gpu() && !emulated(); }
  /// Whether the planner may choose the Hopper kernel.
  bool on_hopper();
  /// Runs a case, and holds it against the reference.
  void expect_right(const Case& problem, const GemmOptions& options = {});

 private:
  std::unique_ptr<Stream> stream_;
};

class OnCpu : public OnDevice {
  void SetUp() override { open("cpu"); }
};

class OnGpu : public OnDevice {
 protected:
  void SetUp() override { open_gpu(); }
};

class OnHopper : public OnDevice {
 protected:
  void SetUp() override {
    open_gpu();
    if (!IsSkipped() && !on_hopper()) GTEST_SKIP() << device().model() << " is not a Hopper";
  }
};

class OnEachDevice : public OnDevice, public testing::WithParamInterface<bool> {
  void SetUp() override { GetParam() ? open_gpu() : open("cpu"); }
};

inline std::string device_name(const testing::TestParamInfo<bool>& gpu) {
  return gpu.param ? "Gpu" : "Cpu";
}

#define HEDDLE_ON_EACH_DEVICE(Suite) \
  using Suite = OnEachDevice;        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), device_name)

/// For each seed, on the CPU and on a GPU.
class Seeded : public OnDevice, public testing::WithParamInterface<std::tuple<bool, unsigned>> {
  void SetUp() override { std::get<0>(GetParam()) ? open_gpu() : open("cpu"); }

 protected:
  static unsigned seed() { return std::get<1>(GetParam()); }
};

#define HEDDLE_WITH_SEEDS(Suite, count)                                                           \
  using Suite = Seeded;                                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                       \
      , Suite, testing::Combine(testing::Bool(), testing::Range(0U, count)), [](const auto& it) { \
        return (std::get<0>(it.param) ? "Gpu" : "Cpu") + std::to_string(std::get<1>(it.param));   \
      })

/// Forks once the other threads are asleep, runs checks in the child, and fails if they fail there.
void expect_in_child(const std::function<void()>& checks);

struct Outcome {
  int status;
  std::string out;
  std::string errors;
};

/// In a shell.
Outcome run(const std::string& command);
Outcome run_heddle(const std::string& arguments, const std::string& environment = "");

}  // namespace heddle::test
