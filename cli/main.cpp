#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/report.hpp"
#include "heddle/error.hpp"

namespace {

/// One library's idle threads would spin into the other's turn. OpenMP reads its setting before
/// `main`, so the program starts itself again.
void stop_idle_threads_spinning(char** argv) {
  setenv("OPENBLAS_THREAD_TIMEOUT", "4", 0);
  if (std::getenv("OMP_WAIT_POLICY") != nullptr) return;
  setenv("OMP_WAIT_POLICY", "passive", 1);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace heddle::cli;
  try {
    stop_idle_threads_spinning(argv);
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error{errno, std::generic_category(), "cannot write the results"};
    return status;
  } catch (const std::exception& error) {
    // It may quote a user's file, and a compiler's report has several lines.
    std::istringstream lines{error.what()};
    std::fputs("heddle: ", stderr);
    for (std::string line; std::getline(lines, line);)
      std::fprintf(stderr, "%s\n", printable(line).c_str());
    const auto* own = dynamic_cast<const heddle::Error*>(&error);
    const bool failed = own == nullptr || own->code() == heddle::ErrorCode::device_failure ||
                        own->code() == heddle::ErrorCode::timeout;
    return failed ? kFailure : kBadInput;
  }
}
