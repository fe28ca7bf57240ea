#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "heddle/error.hpp"

namespace heddle::cli {
namespace {

/// One library's idle threads would spin into the other's turn. OpenMP reads its setting before
/// `main`, so the program starts itself again.
void stop_idle_threads_spinning(char** argv) {
  setenv("OPENBLAS_THREAD_TIMEOUT", "4", 0);
  if (std::getenv("OMP_WAIT_POLICY") != nullptr) return;
  setenv("OMP_WAIT_POLICY", "passive", 1);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

void add_common_flags(CLI::App& command, Settings& settings) {
  command.add_option("--device", settings.device,
                     "cpu, cuda:N or hip:N (default: the first usable GPU, or else the CPU)");
  command.add_flag("--json", settings.json, "Print one JSON object");
}

void add_race_flags(CLI::App& command, Settings& settings) {
  add_common_flags(command, settings);
  TimerOptions& timer = settings.race.timer;
  auto* isolated = command.add_flag_callback(
      "--isolated", [&] { timer.mode = TimerMode::isolated; },
      "Put a small kernel between calls, so that they cannot overlap");
  // Options are applied in the order of their definition, so --warmup and --repeat override these.
  command
      .add_flag_callback(
          "--sustained", [&] { timer = {.warmup = 0, .repeat = 3, .mode = TimerMode::sustained}; },
          "Run each contender for a second at a time")
      ->excludes(isolated);
  command
      .add_option("--warmup", timer.warmup,
                  "Rounds before the timed ones (default: 3; 0 if sustained)")
      ->check(CLI::Range(0, 100'000));
  command.add_option("--repeat", timer.repeat, "Timed rounds (default: 25; 3 if sustained)")
      ->check(CLI::Range(1, 100'000));
  command.add_flag_callback(
      "--warm", [&] { settings.race.rotate = false; },
      "Use one set of operands, which may stay in the cache");
  command.add_option_function<std::string>(
      "--config", [&](const std::string& text) { settings.race.config = Config{text}; },
      "Pin choices, such as tile=128x256x64,schedule=cooperative");
}

/// Each flag is a column of a shape file, and is read like one.
void add_problem_flags(CLI::App& command, harness::Row& row) {
  const auto add = [&](const std::string& flag, const char* kind, const char* help) {
    const std::string column = flag.substr(flag.find_first_not_of('-'));
    return command
        .add_option_function<std::string>(
            flag, [&row, column](const std::string& text) { row.set(column, text); }, help)
        ->type_name(kind);
  };
  add("-m", "INT", "Rows of A and D")->required();
  add("-n", "INT", "Columns of B and D")->required();
  add("-k", "INT", "Columns of A and rows of B")->required();
  add("--batch", "INT", "Number of matrices (default: 1)");
  add("--input", "TYPE", "Type of A and B: f16, bf16, tf32, f32, f64 or i8 (default: bf16)");
  add("--output", "TYPE", "Type of D (default: as the input; f32 for tf32, i32 for i8)");
  add("--layout", "TEXT", "r (row-major) or c (column-major) for A, B and D (default: rcr)");
  add("--epilogue", "TEXT", "none");
  add("--lda", "INT", "Leading dimension of A (default: packed)");
  add("--ldb", "INT", "Leading dimension of B (default: packed)");
  add("--ldd", "INT", "Leading dimension of D (default: packed)");
  add("--alpha", "FLOAT", "Factor of the product (default: 1)");
  add("--beta", "FLOAT", "Factor of C, a further matrix laid out like D (default: 0)");
}

int run(int argc, char** argv) {
  Settings settings;
  CLI::App app{"Heddle: matrix multiplication on GPUs and CPUs", "heddle"};
  app.set_version_flag("--version", HEDDLE_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* devices =
      app.add_subcommand("devices", "List the devices, and why a back end is missing");
  add_common_flags(*devices, settings);

  harness::Row row;
  bool list = false;
  CLI::App* gemm =
      app.add_subcommand("gemm", "Run, verify and time one problem beside the vendor's library");
  add_problem_flags(*gemm, row);
  gemm->add_flag("--list", list, "List the configurations, the planner's first, and run nothing");
  add_race_flags(*gemm, settings);

  std::vector<std::string> paths;
  bool dry_run = false;
  CLI::App* suites =
      app.add_subcommand("bench", "Run, verify and time the problems in shape files");
  suites->add_option(
      "FILE", paths,
      "CSV with the columns m, n and k (default: model shapes that suit the device)");
  suites->add_flag("--dry-run", dry_run, "List the problems, and run nothing");
  add_race_flags(*suites, settings);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  if (devices->parsed()) return list_devices(settings);
  if (gemm->parsed()) return list ? list_configs(row, settings) : run_rows({row}, settings);
  if (suites->parsed()) return bench(paths, dry_run, settings);
  fmt::print(stderr, "{}", app.help());
  return kBadInput;
}

}  // namespace
}  // namespace heddle::cli

int main(int argc, char** argv) {
  using namespace heddle::cli;
  try {
    stop_idle_threads_spinning(argv);
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error{errno, std::generic_category(), "cannot write the results"};
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "heddle: %s\n", error.what());
    const auto* own = dynamic_cast<const heddle::Error*>(&error);
    return own != nullptr && own->code() != heddle::ErrorCode::device_failure ? kBadInput
                                                                              : kFailure;
  }
}
