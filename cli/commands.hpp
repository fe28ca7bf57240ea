#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/embedded.hpp"
#include "harness/race.hpp"

namespace heddle::cli {

enum ExitStatus { kSuccess = 0, kFailure = 1, kBadInput = 2 };

struct Settings {
  std::optional<std::string> device;
  harness::RaceOptions race;
  bool json = false;
};

/// The suites that `bench` runs when it is given none. The build generates this function.
std::span<const detail::EmbeddedFile> suite_files();

ExitStatus list_devices(const Settings& settings);
ExitStatus list_configs(const harness::Row& row, const Settings& settings);
ExitStatus run_rows(const std::vector<harness::Row>& rows, const Settings& settings);
ExitStatus bench(const std::vector<std::string>& paths, bool dry_run, const Settings& settings);

}  // namespace heddle::cli
