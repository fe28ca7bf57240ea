#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/embedded.hpp"
#include "core/target.hpp"
#include "harness/arrival.hpp"
#include "harness/chains.hpp"
#include "harness/interaction_case.hpp"
#include "harness/race.hpp"
#include "harness/survey.hpp"

namespace heddle::cli {

enum ExitStatus { kSuccess = 0, kFailure = 1, kBadInput = 2 };

using Paths = std::vector<std::string>;

struct Settings {
  std::optional<std::string> device;
  harness::RaceOptions race;
  bool json = false;
};

struct GraphSettings {
  harness::ChainOptions chains;
  std::optional<int> devices;
  bool trace = false;
};

/// The suites that `bench` runs when it is given none. The build generates this function.
std::span<const detail::EmbeddedFile> suite_files();

ExitStatus list_devices(const Settings& settings);
ExitStatus list_configs(const harness::Row& row, const Settings& settings);
ExitStatus run_one(const harness::Row& row, const Settings& settings);
ExitStatus run_arriving(const harness::Row& row, const harness::ArrivalOptions& arrival,
                        const Settings& settings);
ExitStatus run_interaction(const harness::InteractionRow& row, const Settings& settings);
ExitStatus run_graphs(const GraphSettings& graphs, const Settings& settings);
ExitStatus check(const harness::SurveyOptions& options, const Settings& settings);
ExitStatus list_problems(const Paths& paths, const Settings& settings);
ExitStatus bench(const Paths& paths, const Settings& settings);
ExitStatus tune(const Paths& paths, std::size_t candidates, const Settings& settings);
ExitStatus precompile(const Paths& paths, const detail::Target& target, const Settings& settings);

}  // namespace heddle::cli
