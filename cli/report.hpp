#pragma once

// What the commands print: tables for people, and JSON for scripts.

#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/target.hpp"
#include "harness/race.hpp"

namespace heddle::cli {

/// Why each back end that has no device has none.
using Missing = std::map<std::string, std::string>;

struct DeviceInfo {
  std::string name;
  detail::Target target;
  std::string why_not_usable;
};

/// A user's text, without the control characters that would command a terminal.
std::string printable(std::string text);
/// Over the results that have a peer.
std::optional<double> geomean_speedup(std::span<const harness::RaceResult> results);

std::string devices_table(std::span<const DeviceInfo> devices, const Missing& missing);
std::string problems_table(std::span<const harness::Row> rows);
std::string results_table(Device device, std::span<const harness::RaceResult> results);

std::string devices_json(std::span<const DeviceInfo> devices, const Missing& missing);
/// `ran` is false where the problems are only listed.
std::string results_json(Device device, std::span<const harness::RaceResult> results, bool ran);

}  // namespace heddle::cli
