#include "tests/support.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "harness/row.hpp"
#include "runtime/registry.hpp"

namespace heddle::test {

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

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "heddle-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error{"no temporary folder"};
  path = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void expect_in_child(const std::function<void()>& checks) {
  const pid_t child = fork();
  if (child == 0) {
    checks();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

}  // namespace heddle::test
