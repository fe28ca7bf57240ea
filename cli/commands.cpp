#include "cli/commands.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "cli/report.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/compile.hpp"
#include "harness/outline.hpp"
#include "harness/row_list.hpp"
#include "harness/shape_file.hpp"
#include "harness/tuner.hpp"
#include "runtime/registry.hpp"

namespace heddle::cli {
namespace {

using harness::InteractionResult;
using harness::InteractionRow;
using harness::RaceResult;
using harness::Row;
using Results = std::vector<RaceResult>;

/// Someone who has a GPU should not take the CPU's figures for its own.
Device best_device() {
  const Device best = Device::best();
  if (const std::vector<Device> all = Device::all(); best == Device::cpu() && all.size() > 1) {
    detail::warn("using the CPU, since {} is not usable: {}", all[1].name(),
                 detail::why_not_usable(all[1]));
  }
  return best;
}

Device device_of(const Settings& settings) {
  if (settings.device) return Device::named(*settings.device);
  static const Device best = best_device();
  return best;
}

harness::Track track_for(
    const Settings& settings,
    int peer_threads = detail::processor_of(Device::cpu()).target().processors) {
  // OpenBLAS reads this when it is loaded.
  setenv("OPENBLAS_NUM_THREADS", std::to_string(peer_threads).c_str(), 1);
  return {device_of(settings), settings.race};
}

std::vector<Row> default_suite(Device device) {
  const std::string_view name =
      device == Device::cpu() ? "bench/shapes/cpu.csv" : "bench/shapes/dense.csv";
  return harness::parse_shapes(
             std::ranges::find(suite_files(), name, &detail::EmbeddedFile::path)->text, name)
      .rows;
}

/// All the files, as one.
harness::ShapeFile shapes_in(const Paths& paths, const Settings& settings) {
  if (paths.empty()) return {default_suite(device_of(settings))};
  harness::RowList list;
  std::vector<InteractionRow> interactions;
  for (const std::string& path : paths) {
    const harness::ShapeFile file = harness::read_shapes(path);
    for (const Row& row : file.rows) list.add(row);
    for (const std::string& notice : file.notices) detail::warn("{}", printable(notice));
    interactions.insert(interactions.end(), file.interactions.begin(), file.interactions.end());
    if (!list.rows().empty() && !interactions.empty())
      detail::refuse("one run takes GEMMs or dot interactions, and with {} it has both", path);
  }
  const GemmOptions& call = settings.race.call;
  if (!interactions.empty() &&
      (call.config != Config{} || call.max_sms != 0 || call.batch_invariant)) {
    detail::refuse(
        "--config, --split-k, --max-sms and --batch-invariant are for GEMMs, and {} has dot "
        "interactions",
        paths.front());
  }
  return {list.rows(), {}, interactions};
}

/// One result for each row. Where `admit` throws, the row is skipped for that reason.
template <class Result = RaceResult>
std::vector<Result> admit_each(const auto& rows, const auto& admit) {
  std::vector<Result> results;
  results.reserve(rows.size());
  for (const auto& row : rows) {
    Result& result = results.emplace_back(Result{.row = row});
    result.skipped = detail::why_fails([&] { admit(result); });
  }
  return results;
}

template <class Result>
bool any_runs(const std::vector<Result>& results) {
  return std::ranges::any_of(results, &std::string::empty, &Result::skipped);
}

/// Runs the rows that are admitted, and names each in its progress and its error.
template <class Result>
void run_each(std::vector<Result>& results, Device device, const auto& run) {
  const auto count = std::ranges::count(results, "", &Result::skipped);
  int number = 0;
  for (Result& result : results) {
    if (!result.skipped.empty()) continue;
    const std::string title = printable(result.row.title());
    fmt::print(stderr, "[{}/{}] {} on {}\n", ++number, count, title, device.name());
    try {
      result = run(result.row);
    } catch (const Error& error) {
      // Other processes may hold memory, which admission cannot know.
      if (error.code() != ErrorCode::out_of_memory)
        detail::fail(error.code(), "{}: {}", title, error.what());
      result.skipped = error.what();
    }
  }
}

bool is_right(const RaceResult& it) { return it.fault.empty() && it.rejected.empty(); }
bool is_right(const InteractionResult& it) { return it.fault.empty(); }

ExitStatus status_of(const auto& results) {
  if (!any_runs(results)) {
    detail::warn("no row can run. {}: {}", printable(results[0].row.title()),
                 printable(results[0].skipped));
    return kBadInput;
  }
  const auto right = [](const auto& it) { return is_right(it); };
  return std::ranges::all_of(results, right) ? kSuccess : kFailure;
}

ExitStatus report(Device device, const Results& results, const Settings& settings) {
  fmt::print("{}",
             settings.json ? results_json(device, results, true) : results_table(device, results));
  return status_of(results);
}

ExitStatus bench_interactions(const std::vector<InteractionRow>& rows, const Settings& settings) {
  harness::Track track = track_for(settings, 1);
  const Device device = track.stream().device();
  auto results =
      admit_each<InteractionResult>(rows, [&](InteractionResult& it) { admit(track, it.row); });
  run_each(results, device, [&](const InteractionRow& row) { return race(track, row); });
  fmt::print("{}", settings.json ? interactions_json(device, results, true)
                                 : fmt::format("{}: {}\n\n{}", device.name(), device.model(),
                                               interactions_table(results, true)));
  return status_of(results);
}

/// The chosen GPU and its maker's later ones, or logical devices of the CPU.
std::vector<harness::NamedDevice> devices_from(Device first, std::optional<int> wanted) {
  std::vector<harness::NamedDevice> devices;
  if (first == Device::cpu()) {
    for (int i = 0; i < wanted.value_or(1); ++i)
      devices.push_back({fmt::format("cpu:{}", i), first});
    return devices;
  }
  const std::string maker = first.name().substr(0, first.name().find(':'));
  for (const Device it : Device::all()) {
    const bool follows = !devices.empty() && it.name().starts_with(maker);
    if (it == first || (follows && detail::why_not_usable(it).empty()))
      devices.push_back({it.name(), it});
  }
  if (!wanted) return devices;
  if (*wanted > std::ssize(devices)) {
    detail::warn("--devices is {}, but from {} on there are only {}, so those are used", *wanted,
                 first.name(), devices.size());
  } else {
    devices.erase(devices.begin() + *wanted, devices.end());
  }
  return devices;
}

}  // namespace

ExitStatus list_devices(const Settings& settings) {
  std::vector<DeviceInfo> devices;
  for (const Device device : settings.device ? std::vector{device_of(settings)} : Device::all()) {
    devices.push_back(
        {device.name(), detail::processor_of(device).target(), detail::why_not_usable(device)});
  }
  Missing missing;
  for (detail::BackEnd& back_end : detail::back_ends()) {
    const auto& [entries, why_none] = back_end.gpus();
    if (entries.empty()) missing.emplace(back_end.name(), why_none);
  }
  fmt::print("{}",
             settings.json ? devices_json(devices, missing) : devices_table(devices, missing));
  return kSuccess;
}

ExitStatus list_configs(const Row& row, const Settings& settings) {
  const Device device = device_of(settings);
  Results results;
  for (const Config& config : harness::candidates_for(row.to_case(), device, settings.race.call)) {
    results.push_back({.row = row, .config = config});
    if (!settings.json) fmt::print("{}\n", config.text());
  }
  if (settings.json) fmt::print("{}", results_json(device, results, false));
  return kSuccess;
}

ExitStatus run_one(const Row& row, const Settings& settings) {
  harness::Track track = track_for(settings);
  track.admit(row);
  return report(track.stream().device(), {track.race(row)}, settings);
}

ExitStatus run_arriving(const Row& row, const harness::ArrivalOptions& arrival,
                        const Settings& settings) {
  harness::Track track = track_for(settings);
  const Device device = track.stream().device();
  const harness::ArrivalResult result = race_arrival(track, row, arrival);
  fmt::print("{}", settings.json ? arrival_json(device, result) : arrival_table(device, result));
  return result.fault.empty() ? kSuccess : kFailure;
}

ExitStatus run_interaction(const InteractionRow& row, const Settings& settings) {
  row.check_layouts();
  return bench_interactions({row}, settings);
}

ExitStatus run_graphs(const GraphSettings& graphs, const Settings& settings) {
  const Device device = device_of(settings);
  const std::vector<harness::ChainResult> results =
      run_chains(devices_from(device, graphs.devices), graphs.chains);
  fmt::print("{}", settings.json ? chains_json(device, graphs.chains, results, graphs.trace)
                                 : chains_table(graphs.chains, results, graphs.trace));
  return std::ranges::all_of(results, &std::string::empty, &harness::ChainResult::fault) ? kSuccess
                                                                                         : kFailure;
}

ExitStatus check(const harness::SurveyOptions& options, const Settings& settings) {
  const Device device = device_of(settings);
  const harness::Survey survey = harness::survey(device, options, [&](const auto& so_far) {
    if (so_far.cases % 100 != 0 && so_far.cases != options.cases) return;
    fmt::print(stderr, "[{}/{}] on {}, {} failed\n", so_far.cases, options.cases, device.name(),
               so_far.failures.size());
  });
  fmt::print("{}", settings.json ? survey_json(device, survey) : survey_table(device, survey));
  return survey.failures.empty() ? kSuccess : kFailure;
}

ExitStatus list_problems(const Paths& paths, const Settings& settings) {
  const harness::ShapeFile shapes = shapes_in(paths, settings);
  if (!shapes.interactions.empty()) {
    const auto listed = admit_each<InteractionResult>(shapes.interactions, [](auto&) {});
    fmt::print("{}", settings.json ? interactions_json(device_of(settings), listed, false)
                                   : interactions_table(listed, false));
    return kSuccess;
  }
  const Results results =
      admit_each(shapes.rows, [](RaceResult& it) { harness::request_for(it.row.to_case()); });
  fmt::print("{}", settings.json ? results_json(device_of(settings), results, false)
                                 : problems_table(results));
  return kSuccess;
}

ExitStatus bench(const Paths& paths, const Settings& settings) {
  const harness::ShapeFile shapes = shapes_in(paths, settings);
  if (!shapes.interactions.empty()) return bench_interactions(shapes.interactions, settings);
  harness::Track track = track_for(settings);
  const Device device = track.stream().device();
  Results results = admit_each(shapes.rows, [&](RaceResult& it) { track.admit(it.row); });
  run_each(results, device, [&](const Row& row) { return track.race(row); });
  return report(device, results, settings);
}

ExitStatus tune(const Paths& paths, std::size_t candidates, const Settings& settings) {
  const harness::ShapeFile shapes = shapes_in(paths, settings);
  if (!shapes.interactions.empty())
    detail::refuse("{} has dot interactions, which have nothing to tune", paths.front());
  harness::Track track = track_for(settings);
  const Device device = track.stream().device();
  Results results = admit_each(shapes.rows, [&](RaceResult& it) { track.admit(it.row); });
  if (any_runs(results)) {
    harness::Tuner tuner{track, candidates};
    run_each(results, device, [&](const Row& row) { return tuner.tune(row); });
  }
  return report(device, results, settings);
}

ExitStatus precompile(const Paths& paths, const detail::Target& target, const Settings& settings) {
  harness::Precompiler precompiler{target};
  const harness::ShapeFile shapes = shapes_in(paths, settings);
  const auto compile = [&](const auto& results) {
    Kernels kernels;
    if (any_runs(results)) {
      fmt::print(stderr, "Compiling for {}\n", target.architecture);
      kernels = precompiler.fill_cache();
    }
    fmt::print("{}", settings.json ? kernels_json(target, results, kernels)
                                   : kernels_table(target, results, kernels));
    return status_of(results);
  };
  if (!shapes.interactions.empty()) {
    return compile(admit_each<InteractionResult>(
        shapes.interactions, [&](InteractionResult& it) { precompiler.add(it.row.to_case()); }));
  }
  return compile(admit_each(shapes.rows, [&](RaceResult& it) {
    it.config = precompiler.add({it.row.to_case(), settings.race.call});
  }));
}

}  // namespace heddle::cli
