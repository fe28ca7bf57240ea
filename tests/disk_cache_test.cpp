#include "gpu/disk_cache.hpp"

#include <fstream>
#include <thread>

#include "gpu/modules.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

namespace fs = std::filesystem;
using detail::gpu::DiskCache;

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

}  // namespace
}  // namespace heddle::test
