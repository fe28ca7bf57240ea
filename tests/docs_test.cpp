// The manual's code comes from the examples, which are built and run, and its commands run here.

#include <fmt/format.h>

#include <sstream>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = HEDDLE_ROOT;

std::string all_in(const char* folder) {
  std::string text;
  for (const auto& file : fs::directory_iterator{kRoot / folder}) text += read_file(file);
  return text;
}

std::vector<std::string> blocks_of(const std::string& language) {
  std::vector<std::string> blocks;
  std::istringstream manual{read_file(kRoot / "README.md") + all_in("docs")};
  for (std::string line; std::getline(manual, line);) {
    if (line != "```" + language) continue;
    std::string& block = blocks.emplace_back();
    while (std::getline(manual, line) && line != "```") block += line + "\n";
  }
  return blocks;
}

TEST(Manual, ItsCodeIsInTheExamples) {
  for (const char* language : {"cpp", "python"}) {
    const std::vector<std::string> blocks = blocks_of(language);
    ASSERT_FALSE(blocks.empty());
    for (const std::string& block : blocks)
      EXPECT_THAT(all_in("examples"), testing::HasSubstr(block));
  }
}

TEST(Manual, ItsCommandsRun) {
  const std::vector<std::string> blocks = blocks_of("sh");
  ASSERT_FALSE(blocks.empty());
  const TemporaryFolder folder;
  fs::create_directory_symlink(kRoot / "bench", folder.path / "bench");
  fs::create_directory_symlink(fs::path{HEDDLE_PROGRAM}.parent_path(), folder.path / "build");
  for (const std::string& block : blocks) {
    EXPECT_EQ(std::system(fmt::format("set -e; cd '{}'\n{}", folder.path.string(), block).c_str()),
              0)
        << block;
  }
}

}  // namespace
}  // namespace heddle::test
