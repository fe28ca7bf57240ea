#include "cli/commands.hpp"

#include <algorithm>
#include <cstdlib>

#include "cli/report.hpp"
#include "core/error.hpp"
#include "harness/operands.hpp"
#include "harness/shape_file.hpp"
#include "runtime/registry.hpp"

namespace heddle::cli {
namespace {

using harness::RaceResult;
using harness::Row;

Device device_of(const Settings& settings) {
  return settings.device ? Device::named(*settings.device) : Device::best();
}

std::vector<Row> default_suite(Device device) {
  const std::string_view name =
      device == Device::cpu() ? "bench/shapes/cpu.csv" : "bench/shapes/dense.csv";
  return harness::parse_shapes(
             std::ranges::find(suite_files(), name, &detail::EmbeddedFile::path)->text, name)
      .rows;
}

/// Calls `function`, and names the row in its error, if there are several.
template <class Function>
void on_row(const Row& row, bool several, Function function) {
  try {
    function();
  } catch (const Error& error) {
    if (!several) throw;
    detail::fail(error.code(), "{}: {}", printable(row.title()), error.what());
  }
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
  std::vector<RaceResult> results;
  for (const Config& config :
       harness::candidates_for(row.to_case(), device, {.config = settings.race.config})) {
    results.push_back({.row = row, .config = config});
    if (!settings.json) fmt::print("{}\n", config.text());
  }
  if (settings.json) fmt::print("{}", results_json(device, results, false));
  return kSuccess;
}

ExitStatus run_rows(const std::vector<Row>& rows, const Settings& settings) {
  const Device device = device_of(settings);
  const bool several = rows.size() > 1;
  // OpenBLAS reads this when it is loaded.
  setenv("OPENBLAS_NUM_THREADS",
         std::to_string(detail::processor_of(Device::cpu()).target().processors).c_str(), 1);

  harness::Track track{device, settings.race};
  for (const Row& row : rows) on_row(row, several, [&] { track.admit(row); });
  std::vector<RaceResult> results;
  for (const Row& row : rows) {
    fmt::print(stderr, "[{}/{}] {} on {}\n", results.size() + 1, rows.size(),
               printable(row.title()), device.name());
    on_row(row, several, [&] { results.push_back(track.race(row)); });
  }
  fmt::print("{}",
             settings.json ? results_json(device, results, true) : results_table(device, results));
  return std::ranges::all_of(results, &std::string::empty, &RaceResult::fault) ? kSuccess
                                                                               : kFailure;
}

ExitStatus bench(const std::vector<std::string>& paths, bool dry_run, const Settings& settings) {
  std::vector<Row> rows = paths.empty() ? default_suite(device_of(settings)) : std::vector<Row>{};
  for (const std::string& path : paths) {
    const harness::ShapeFile file = harness::read_shapes(path);
    rows.insert(rows.end(), file.rows.begin(), file.rows.end());
    for (const std::string& column : file.ignored_columns) {
      fmt::print(stderr, "heddle: {}: ignoring the column '{}'\n", path, printable(column));
    }
  }
  if (!dry_run) return run_rows(rows, settings);

  std::vector<RaceResult> results;
  for (const Row& row : rows) {
    on_row(row, true, [&] { harness::candidates_for(row.to_case(), Device::cpu(), {}); });
    results.push_back({.row = row});
  }
  fmt::print("{}", settings.json ? results_json(device_of(settings), results, false)
                                 : problems_table(rows));
  return kSuccess;
}

}  // namespace heddle::cli
