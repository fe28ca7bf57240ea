#include "tests/support.hpp"

#include <dlfcn.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "gpu/gemm.hpp"
#include "gpu/gpu.hpp"
#include "harness/row.hpp"
#include "runtime/registry.hpp"

namespace heddle::test {
namespace {

bool pins_portable() { return std::getenv("HEDDLE_TEST_PINS_PORTABLE") != nullptr; }

/// Adds kernel=portable to every request that names no kernel.
class PinnedProvider final : public detail::GemmProvider {
 public:
  explicit PinnedProvider(Device device)
      : own_(make_provider(static_cast<detail::gpu::Gpu&>(detail::processor_of(device)))) {}

  std::vector<detail::Knobs> candidates(const detail::Request& request) override {
    return own_->candidates(pinned(request));
  }
  std::unique_ptr<detail::Executable> prepare(const detail::Request& request) override {
    return own_->prepare(pinned(request));
  }

 private:
  static detail::Request pinned(detail::Request request) {
    if (request.pins.kernel == detail::Kernel::open) request.pins.kernel = detail::Kernel::portable;
    return request;
  }

  std::unique_ptr<detail::GemmProvider> own_;
};

bool other_threads_sleep() {
  return std::ranges::all_of(
      std::filesystem::directory_iterator{"/proc/self/task"}, [](const auto& task) {
        const std::string status =
            read_file(task.path() / "status");  // Empty if it has just ended.
        return task.path().filename() == std::to_string(gettid()) || status.empty() ||
               status.find("State:\tS") != std::string::npos;
      });
}

/// The sanitizers' allocators are not safe across a fork: a child would wait for ever for a lock
/// that another thread held, as one does while it starts. A driver's threads may never rest.
void wait_for_other_threads() {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (!other_threads_sleep() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
}

}  // namespace

Case plain(int64_t m, int64_t n, int64_t k, const std::string& layout, Type input,
           std::optional<Type> output, int64_t batch) {
  Case problem = harness::Row{.m = m,
                              .n = n,
                              .k = k,
                              .batch = batch,
                              .input = input,
                              .output = output,
                              .layout = layout}
                     .to_case();
  problem.values = Values::small_integers;
  return problem;
}

testing::Matcher<std::function<void()>> fails(ErrorCode code, const std::string& words) {
  using namespace testing;
  return Throws<Error>(
      AllOf(Property(&Error::code, code), Property(&Error::what, HasSubstr(words))));
}

void skip_without(const std::function<void()>& open) {
  const std::string why = detail::why_fails(open);
  if (why.empty()) return;
  if (std::getenv("HEDDLE_TEST_NEEDS_COMPILERS") != nullptr) FAIL() << why;
  GTEST_SKIP() << why;
}

bool emulated() {
  static const bool found = dlopen("libheddle_emulator.so", RTLD_LAZY) != nullptr;
  return found;
}

std::int64_t allocations_on(Device gpu) {
  return static_cast<detail::gpu::Gpu&>(detail::processor_of(gpu)).driver().allocations();
}

void OnDevice::open_gpu() {
  const char* name = detail::back_ends().back().gpus().entries.empty() ? "cuda:0" : "hip:0";
  if (emulated()) {  // It must not be skipped.
    stream_ = std::make_unique<Stream>(Device::named(name));
  } else {
    open(name);
  }
  if (IsSkipped() || !pins_portable()) return;
  if (!architecture_of(detail::processor_of(device()).target()).is_hopper())
    GTEST_SKIP() << "this GPU has only the portable kernel, so pinning it changes nothing";
  detail::entry_of(device()).replace_own_provider(std::make_unique<PinnedProvider>(device()));
}

bool OnDevice::on_hopper() {
  return !pins_portable() && detail::processor_of(device()).target().architecture == "sm_90a";
}

void OnDevice::open(const std::string& name) {
  try {
    const Device device = Device::named(name);
    if (const std::string why = detail::why_not_usable(device); !why.empty()) GTEST_SKIP() << why;
    stream_ = std::make_unique<Stream>(device);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    GTEST_SKIP() << error.what();
  }
}

void OnDevice::expect_right(const Case& problem, const GemmOptions& options) {
  Operands operands{problem, stream()};
  operands.multiply(options);
  EXPECT_EQ(check(operands).fault, "")
      << text(problem) << "; " << operands.prepare(options).config.text();
}

void expect_in_child(const std::function<void()>& checks) {
  wait_for_other_threads();
  const pid_t child = fork();
  if (child == 0) {
    checks();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

Outcome run(const std::string& command) {
  const TemporaryFolder folder;
  const int status = std::system(
      fmt::format("({0}) >'{1}/out' 2>'{1}/errors'", command, folder.path.string()).c_str());
  return {WEXITSTATUS(status), read_file(folder.path / "out"), read_file(folder.path / "errors")};
}

Outcome run_heddle(const std::string& arguments, const std::string& environment) {
  return run(fmt::format("{} '{}' {}", environment, HEDDLE_PROGRAM, arguments));
}

}  // namespace heddle::test
