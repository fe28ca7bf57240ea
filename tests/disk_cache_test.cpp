#include "gpu/disk_cache.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <thread>

#include "core/files.hpp"
#include "gpu/modules.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using detail::FileLock;
using detail::gpu::DiskCache;

/// The child's status is 0 if `work` gives true.
pid_t start_process(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

int status_of_process(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class KernelCache : public testing::Test {
 protected:
  [[nodiscard]] std::vector<fs::path> files() const { return {fs::directory_iterator{folder}, {}}; }

  TemporaryFolder parent;
  fs::path folder = parent.path / "cache";
  DiskCache cache{folder};
  std::string binary{"\0line\n\xff", 7};
};

struct CountingCompiler : detail::gpu::Compiler {
  void require(const std::string& /*architecture*/) const override {}
  [[nodiscard]] std::string identity(const std::string& architecture) const override {
    return version + architecture;
  }
  [[nodiscard]] detail::gpu::Compiled compile(const detail::KernelSource& /*source*/,
                                              const std::string& /*architecture*/) const override {
    return {std::to_string(++compilations), ""};
  }
  std::string version = "1";
  mutable int compilations = 0;
};

TEST_F(KernelCache, IsKeyedOnSourceCompilerAndTarget) {
  CountingCompiler compiler;
  EXPECT_EQ(binary_of({"f", "x"}, compiler, "sm_90a", cache), "1");
  EXPECT_EQ(binary_of({"f", "x"}, compiler, "sm_90a", cache), "1");
  EXPECT_EQ(binary_of({"f", "y"}, compiler, "sm_90a", cache), "2");
  EXPECT_EQ(binary_of({"f", "x"}, compiler, "sm_80", cache), "3");
  compiler.version = "2";
  EXPECT_EQ(binary_of({"f", "x"}, compiler, "sm_90a", cache), "4");
}

TEST_F(KernelCache, IsPrivate) {
  cache.store("key", binary);
  EXPECT_EQ(cache.find("key"), binary);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  fs::permissions(files().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(KernelCache, AnyDamageIsAMiss) {
  cache.store("key", binary);
  const fs::path path = files().at(0);
  for (const std::string& damaged : damaged_copies(read_file(path), 1)) {
    std::ofstream{path, std::ios::binary} << damaged;
    ASSERT_EQ(cache.find("key"), std::nullopt) << damaged;
  }
  cache.store("key", binary);
  EXPECT_EQ(cache.find("key"), binary);
}

TEST_F(KernelCache, AFolderThatCannotBeWrittenIsNoError) {
  std::ofstream{folder} << "a file is in the way";
  cache.store("key", binary);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  EXPECT_EQ(cache.find_or_make("key", [&] { return binary; }), binary);
}

TEST_F(KernelCache, DropsTheLeastRecentlyUsedAndNothingElse) {
  const DiskCache small{folder, 2500};
  const std::string large(1000, 'x');
  small.store("old", large);
  small.store("used", large);
  std::ofstream{folder / "notes.txt"} << large << large << large;
  for (const fs::path& file : files())
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours{1});
  EXPECT_EQ(small.find("used"), large);
  small.store("new", large);

  EXPECT_EQ(small.find("old"), std::nullopt);
  EXPECT_EQ(small.find("used"), large);
  EXPECT_EQ(small.find("new"), large);
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(KernelCache, RacingWritersLeaveOneWholeEntry) {
  const std::string large(50'000, 'x');
  std::vector<std::jthread> writers(6);
  for (std::jthread& writer : writers) {
    writer = std::jthread{[&] {
      for (int i = 0; i < 20; ++i) {
        cache.store("key", large);
        EXPECT_TRUE(cache.find("key") == large);
      }
    }};
  }
  writers.clear();
  EXPECT_EQ(files().size(), 1);
}

TEST_F(KernelCache, RacingProcessesCompileOnce) {
  const fs::path tally = parent.path / "compilations";
  const auto compile = [&] {
    std::ofstream{tally, std::ios::app} << 'x';
    std::this_thread::sleep_for(300ms);
    return binary;
  };
  std::array<pid_t, 8> ranks{};
  for (pid_t& rank : ranks)
    rank = start_process([&] { return cache.find_or_make("key", compile) == binary; });
  for (const pid_t rank : ranks) EXPECT_EQ(status_of_process(rank), 0);
  EXPECT_EQ(read_file(tally), "x");
  EXPECT_EQ(files().size(), 1);
}

TEST_F(KernelCache, AProcessThatIsKilledWhileItCompilesHoldsNobodyUp) {
  const auto die = [] { return std::to_string(std::raise(SIGKILL)); };
  const int status =
      status_of_process(start_process([&] { return cache.find_or_make("key", die).empty(); }));
  ASSERT_EQ(WTERMSIG(status), SIGKILL);
  ASSERT_EQ(files().at(0).extension(), ".lock");

  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(cache.find_or_make("key", [&] { return binary; }), binary);
  EXPECT_LT(std::chrono::steady_clock::now() - start, 10s);
  EXPECT_EQ(files().size(), 1);
}

TEST_F(KernelCache, ACompilationThatFailsLeavesNoLock) {
  const auto broken = []() -> std::string { throw Error{ErrorCode::device_failure, "broken"}; };
  EXPECT_THROW(std::ignore = cache.find_or_make("key", broken), Error);
  EXPECT_THAT(files(), testing::IsEmpty());
}

TEST_F(KernelCache, OneKeyDoesNotWaitForAnother) {
  const auto start = std::chrono::steady_clock::now();
  const auto inner = [&] { return cache.find_or_make("inner", [&] { return binary; }); };
  EXPECT_EQ(cache.find_or_make("outer", inner), binary);
  EXPECT_LT(std::chrono::steady_clock::now() - start, 10s);
}

TEST_F(KernelCache, AWaitForALockIsBoundedAndLogged) {
  const FileLock owner{folder / "lock", 0s};
  ASSERT_TRUE(owner.held());
  expect_in_child([&] {
    setenv("HEDDLE_LOG", "1", 1);
    testing::internal::CaptureStderr();
    const bool held = FileLock{folder / "lock", 50ms}.held();
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::ContainsRegex("waiting up to 0.05 s for the lock .*going on without"));
    EXPECT_FALSE(held);
  });
  EXPECT_TRUE(fs::exists(folder / "lock"));
}

}  // namespace
}  // namespace heddle::test
