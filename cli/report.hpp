#pragma once

// What the commands print: tables for people, and JSON for scripts.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/target.hpp"
#include "harness/arrival.hpp"
#include "harness/chains.hpp"
#include "harness/compile.hpp"
#include "harness/interaction_race.hpp"
#include "harness/race.hpp"
#include "harness/survey.hpp"

namespace heddle::cli {

/// Why each back end that has no device has none.
using Missing = std::map<std::string, std::string>;

using Kernels = std::vector<harness::CachedKernel>;

struct DeviceInfo {
  std::string name;
  detail::Target target;
  std::string why_not_usable;
};

/// A user's text, without the control characters that would command a terminal.
std::string printable(std::string text);

std::string devices_table(std::span<const DeviceInfo> devices, const Missing& missing);
std::string problems_table(std::span<const harness::RaceResult> results);
std::string results_table(Device device, std::span<const harness::RaceResult> results);
std::string kernels_table(const detail::Target& target,
                          std::span<const harness::RaceResult> results, const Kernels& kernels);
std::string kernels_table(const detail::Target& target,
                          std::span<const harness::InteractionResult> results,
                          const Kernels& kernels);
/// `ran` is false where the problems are only listed.
std::string interactions_table(std::span<const harness::InteractionResult> results, bool ran);
std::string survey_table(Device device, const harness::Survey& survey);
std::string arrival_table(Device device, const harness::ArrivalResult& it);
std::string chains_table(const harness::ChainOptions& options,
                         std::span<const harness::ChainResult> results, bool trace);

std::string devices_json(std::span<const DeviceInfo> devices, const Missing& missing);
std::string results_json(Device device, std::span<const harness::RaceResult> results, bool ran);
std::string kernels_json(const detail::Target& target, std::span<const harness::RaceResult> results,
                         const Kernels& kernels);
std::string kernels_json(const detail::Target& target,
                         std::span<const harness::InteractionResult> results,
                         const Kernels& kernels);
std::string interactions_json(Device device, std::span<const harness::InteractionResult> results,
                              bool ran);
std::string survey_json(Device device, const harness::Survey& survey);
std::string arrival_json(Device device, const harness::ArrivalResult& it);
std::string chains_json(Device device, const harness::ChainOptions& options,
                        std::span<const harness::ChainResult> results, bool trace);

}  // namespace heddle::cli
