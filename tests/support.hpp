#pragma once

#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "harness/check.hpp"
#include "heddle/heddle.hpp"

namespace heddle::test {

using harness::Case;
using harness::Layout;
using harness::Operands;
using harness::Values;
using std::int64_t;

inline constexpr std::array kLayouts{"rrr", "rrc", "rcr", "rcc", "crr", "crc", "ccr", "ccc"};

/// Packed matrices of small integers, so that the result must be exact.
Case plain(int64_t m, int64_t n, int64_t k, const std::string& layout = "rcr",
           Type input = Type::bf16, std::optional<Type> output = {}, int64_t batch = 1);

template <class Choices = std::initializer_list<int>>
auto pick(std::mt19937& random, const Choices& choices) {
  return *(std::begin(choices) + random() % std::size(choices));
}
template <class T>
T pick(std::mt19937& random, std::initializer_list<T> choices) {
  return *(choices.begin() + random() % choices.size());
}

/// Matches a function that throws an Error of this code, with these words in its message.
testing::Matcher<std::function<void()>> fails(ErrorCode code, const std::string& words);
inline auto refuses(const std::string& words) { return fails(ErrorCode::invalid_argument, words); }

/// A test with a stream. It is skipped, with the reason, if its device is missing.
class OnDevice : public testing::Test {
 protected:
  void open(const std::string& name);
  Stream& stream() { return *stream_; }
  Device device() { return stream_->device(); }
  bool on_gpu() { return device() != Device::cpu(); }
  /// Runs a case, and holds it against the reference.
  void expect_right(const Case& problem, const GemmOptions& options = {});

 private:
  std::unique_ptr<Stream> stream_;
};

class OnCpu : public OnDevice {
  void SetUp() override { open("cpu"); }
};

class OnGpu : public OnDevice {
  void SetUp() override { open("cuda:0"); }
};

class OnEachDevice : public OnDevice, public testing::WithParamInterface<bool> {
  void SetUp() override { open(GetParam() ? "cuda:0" : "cpu"); }
};

#define HEDDLE_ON_EACH_DEVICE(Suite)                 \
  using Suite = OnEachDevice;                        \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), \
                           [](const auto& it) { return it.param ? "Gpu" : "Cpu"; })

/// An empty folder that is removed with all that is in it.
struct TemporaryFolder {
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  std::filesystem::path path;
};

/// Runs checks in a forked child, and fails if they fail there.
void expect_in_child(const std::function<void()>& checks);

std::string read_file(const std::filesystem::path& path);

}  // namespace heddle::test
