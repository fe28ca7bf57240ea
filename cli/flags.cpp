#include "cli/flags.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <functional>

#include "cli/commands.hpp"
#include "core/error.hpp"
#include "core/knobs.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/field.hpp"

namespace heddle::cli {
namespace {

void add_json_flag(CLI::App& command, Settings& settings) {
  command.add_flag("--json", settings.json, "Print one JSON object");
}

void add_common_flags(CLI::App& command, Settings& settings) {
  command.add_option("--device", settings.device,
                     "cpu, cuda:N or hip:N (default: the first usable GPU, or else the CPU)");
  add_json_flag(command, settings);
}

/// CLI11 would read 010 as 8, and let a negative number wrap.
CLI::Option* add_count(CLI::App& command, const std::string& flag, int least, int most,
                       const std::function<void(int)>& set, const char* help) {
  const auto read = [=](const std::string& text) {
    const auto count = static_cast<int>(harness::Field{flag, text}.whole(most));
    if (count < least) detail::refuse("{} is {}, but must be at least {}", flag, count, least);
    set(count);
  };
  return command.add_option_function<std::string>(flag, read, help)->type_name("INT");
}

/// Options are applied in the order of their definition, so --split-k finds --config there.
void add_call_flags(CLI::App& command, GemmOptions& call) {
  command.add_option_function<std::string>(
      "--config", [&](const std::string& text) { call.config = Config{text}; },
      "Pin choices, such as tile=128x256x64,schedule=cooperative");
  add_count(
      command, "--split-k", 1, INT_MAX,
      [&](int split) { detail::pin_split(call.config, split, "--split-k"); },
      "Split k into this many parts, as --config split=N does");
  add_count(
      command, "--max-sms", 0, INT_MAX, [&](int count) { call.max_sms = count; },
      "Run at most this many blocks, or threads on the CPU (default: 0, for all)");
  command.add_flag("--batch-invariant", call.batch_invariant,
                   "Make a row's bits independent of m and of its position");
}

void add_timing_flags(CLI::App& command, Settings& settings) {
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
}

void add_race_flags(CLI::App& command, Settings& settings) {
  add_timing_flags(command, settings);
  add_call_flags(command, settings.race.call);
}

/// Gives a function that adds a flag which is a column of a shape file, and is read like one.
auto column_flags(CLI::App& command, auto& row) {
  return [&](const std::string& flag, const char* kind, const char* help) {
    std::string column = flag.substr(flag.find_first_not_of('-'));
    std::ranges::replace(column, '-', '_');
    return command
        .add_option_function<std::string>(
            flag, [&row, column](const std::string& text) { row.set(column, text); }, help)
        ->type_name(kind);
  };
}

void add_interaction_flags(CLI::App& command, harness::InteractionRow& row) {
  const auto add = column_flags(command, row);
  add("--batch", "INT", "Samples (default: 8192)");
  add("--features", "INT", "Features of a sample, the bottom MLP's included (default: 27)");
  add("--dim", "INT", "Length of a feature (default: 128)");
  add("--type", "TYPE", "f16, bf16, f32 or tf32 (default: f16)");
  add("--order", "TEXT", "Of the pairs: lower or upper (default: lower)");
  add("--pad-to", "INT", "Round the output's width up to a multiple of this (default: 1)");
  command.add_flag("--diagonal", row.options.diagonal, "Add each feature with itself");
}

void add_problem_flags(CLI::App& command, harness::Row& row) {
  const auto add = column_flags(command, row);
  add("-m", "INT", "Rows of A and D")->required();
  add("-n", "INT", "Columns of B and D")->required();
  add("-k", "INT", "Columns of A and rows of B")->required();
  add("--batch", "INT", "Number of matrices (default: 1)");
  add("--groups", "INT", "Number of groups, of random sizes (default: none)");
  add("--groups-of", "TEXT",
      "rows, each group with its own B, or k, with its own D (default: rows)");
  add("--input", "TYPE",
      "Type of A and B: f16, bf16, tf32, f32, f64, i8, e4m3, e5m2 or their fnuz forms (default: "
      "bf16)");
  add("--input-b", "TYPE", "Type of B, if it differs from that of A; it may also be i4 or u4");
  add("--weights", "TEXT", "B is packed, or is pruned to 2:4 and packed if sparse (default: none)");
  add("--group-size", "INT",
      "Of the scales of packed weights (default: 128 for 4 bits, else 0 for none)");
  add("--output", "TYPE", "Type of D (default: as the input; f32 for tf32, i32 for i8)");
  add("--layout", "TEXT", "r (row-major) or c (column-major) for A, B and D (default: rcr)");
  add("--epilogue", "TEXT", "A named one, such as bias_gelu, swiglu or scale_row (default: none)");
  add("--lda", "INT", "Leading dimension of A (default: packed)");
  add("--ldb", "INT", "Leading dimension of B (default: packed)");
  add("--ldd", "INT", "Leading dimension of D (default: packed)");
  add("--stride-a", "INT", "Batch stride of A; 0 broadcasts it (default: end to end)");
  add("--stride-b", "INT", "Batch stride of B; 0 broadcasts it (default: end to end)");
  add("--stride-d", "INT", "Batch stride of D (default: end to end)");
  add("--alpha", "FLOAT", "Factor of the product (default: 1)");
  add("--beta", "FLOAT", "Factor of C, a further matrix laid out like D (default: 0)");
}

/// Gives --async-input.
CLI::Option* add_arrival_flags(CLI::App& command, harness::ArrivalOptions& arrival) {
  CLI::Option* arrives =
      command.add_flag("--async-input")
          ->description("Copy A from the host, chunk by chunk, while the GEMM consumes it");
  add_count(
      command, "--chunk", 1, INT_MAX, [&](int rows) { arrival.chunk = rows; },
      "Rows in a chunk (default: a power of two near m / 16, and at least 128)")
      ->needs(arrives);
  add_count(
      command, "--pivot", 0, INT_MAX, [&](int chunk) { arrival.pivot = chunk; },
      "The chunk that comes first (default: 0)")
      ->needs(arrives);
  add_count(
      command, "--delay", 0, 1'000'000, [&](int time) { arrival.delay_microseconds = time; },
      "Microseconds before each chunk (default: 0)")
      ->needs(arrives);
  return arrives;
}

void add_graph_flags(CLI::App& command, GraphSettings& graphs) {
  harness::ChainOptions& chains = graphs.chains;
  add_count(
      command, "--streams", 1, harness::kMaxStreams, [&](int count) { chains.streams = count; },
      "Streams on each device (default: 1)");
  add_count(
      command, "--kernels", 1, harness::kMaxKernels, [&](int count) { chains.kernels = count; },
      "GEMMs on each stream (default: 12)");
  add_count(
      command, "--devices", 1, harness::kMaxDevices, [&](int count) { graphs.devices = count; },
      "GPUs from --device on, or logical CPUs (default: all of those GPUs, or 1 CPU)");
  add_count(
      command, "--warmup", 0, 100'000, [&](int count) { chains.warmup = count; },
      "Rounds before the timed ones (default: 3)");
  add_count(
      command, "--repeat", 1, 100'000, [&](int count) { chains.repeat = count; },
      "Timed rounds (default: 25)");
  command.add_flag("--trace", graphs.trace, "List each kernel's device, stream and numbers");
}

void add_check_flags(CLI::App& command, harness::SurveyOptions& survey) {
  add_count(
      command, "--cases", 1, harness::kMaxCases, [&](int count) { survey.cases = count; },
      "How many (default: 100)");
  add_count(
      command, "--seed", 0, INT_MAX, [&](int seed) { survey.seed = seed; },
      "Each seed has other cases (default: 0)");
  add_count(
      command, "--first", 0, harness::kMaxCases, [&](int number) { survey.first = number; },
      "The number of the first case (default: 0)");
}

}  // namespace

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
  harness::ArrivalOptions arrival;
  CLI::Option* arrives = add_arrival_flags(*gemm, arrival);
  gemm->add_flag("--list", list, "List the configurations, the planner's first, and run nothing")
      ->excludes(arrives);
  add_race_flags(*gemm, settings);

  GraphSettings graphs;
  CLI::App* graph = app.add_subcommand(
      "graph", "Run, verify and time chains of GEMMs on many streams, one by one and as graphs");
  add_graph_flags(*graph, graphs);
  add_common_flags(*graph, settings);

  harness::InteractionRow interaction{.batch = 8192, .features = 27, .dim = 128};
  CLI::App* dlrm =
      app.add_subcommand("dlrm", "Run, verify and time the dot interaction, forward and backward");
  add_interaction_flags(*dlrm, interaction);
  add_timing_flags(*dlrm, settings);

  harness::SurveyOptions survey;
  CLI::App* checking = app.add_subcommand("check", "Hold random problems against the reference");
  add_check_flags(*checking, survey);
  add_common_flags(*checking, settings);

  Paths paths;
  bool dry_run = false;
  CLI::App* suites =
      app.add_subcommand("bench", "Run, verify and time the problems in shape files or logs");
  suites->add_option("FILE", paths,
                     "Shape files or logs of calls (default: model shapes that suit the device)");
  suites->add_flag("--dry-run", dry_run, "List the problems, and run nothing");
  add_race_flags(*suites, settings);

  int candidates = 32;
  CLI::App* tuning = app.add_subcommand(
      "tune", "Race each problem's configurations, and store the winners for the library to use");
  tuning->add_option("FILE", paths, "Shape files or logs of calls")->required();
  add_count(
      *tuning, "--candidates", 1, INT_MAX, [&](int count) { candidates = count; },
      "Try this many of the planner's best (default: 32)");
  add_race_flags(*tuning, settings);

  detail::Target target;
  CLI::App* compiling =
      app.add_subcommand("precompile", "Compile the problems' kernels into the cache, with no GPU");
  compiling->add_option("FILE", paths, "Shape files or logs of calls")->required();
  compiling
      ->add_option_function<std::string>(
          "--arch", [&](const std::string& text) { target = harness::known_gpu(text); },
          "The GPU's architecture, such as sm_90a or gfx942")
      ->required();
  add_count(
      *compiling, "--sms", 1, 4096, [&](int count) { target.processors = count; },
      "The GPU's SMs or compute units (default: the architecture's usual count)");
  add_json_flag(*compiling, settings);
  add_call_flags(*compiling, settings.race.call);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
  if (devices->parsed()) return list_devices(settings);
  if (graph->parsed()) return run_graphs(graphs, settings);
  if (checking->parsed()) return check(survey, settings);
  if (dlrm->parsed()) return run_interaction(interaction, settings);
  if (arrives->count() > 0) return run_arriving(row, arrival, settings);
  if (gemm->parsed()) return list ? list_configs(row, settings) : run_one(row, settings);
  if (suites->parsed()) return dry_run ? list_problems(paths, settings) : bench(paths, settings);
  if (tuning->parsed()) return tune(paths, candidates, settings);
  if (compiling->parsed()) return precompile(paths, target, settings);
  fmt::print(stderr, "{}", app.help());
  return kBadInput;
}

}  // namespace heddle::cli
