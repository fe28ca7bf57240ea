#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "cli/report.hpp"

namespace heddle::cli {
namespace {

using harness::RaceResult;
using harness::Row;
using Cells = std::vector<std::string>;

/// The first `text_columns` go to the left, and the rest to the right.
std::string aligned(const std::vector<Cells>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Cells& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const Cells& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      text += i < text_columns ? fmt::format("{:<{}}", cells[i], widths[i])
                               : fmt::format("{:>{}}", cells[i], widths[i]);
      text += i + 1 < cells.size() ? "  " : "\n";
    }
  }
  return text;
}

Cells problem_header() { return {"name", "type", "layout", "m", "n", "k", "batch"}; }

Cells problem_cells(const Row& row) {
  std::string types{name(row.input)};
  if (row.output_type() != row.input) types += fmt::format(">{}", name(row.output_type()));
  return {printable(row.title()),
          types,
          row.layout,
          fmt::to_string(row.m),
          fmt::to_string(row.n),
          fmt::to_string(row.k),
          fmt::to_string(row.batch)};
}

Cells result_cells(const RaceResult& result) {
  Cells cells = problem_cells(result.row);
  const auto add = [&](bool known, double value, int decimals) {
    cells.push_back(known ? fmt::format("{:.{}f}", value, decimals) : "-");
  };
  const bool timed = result.microseconds.has_value();
  const double time = result.microseconds.value_or(1);
  const double tflops = result.row.flops() / time / 1e6;
  add(timed, time, 1);
  add(timed, tflops, tflops < 10 ? 3 : 0);
  add(timed, result.row.bytes() / time / 1e3, 0);
  add(timed, result.floor_microseconds, 1);

  const bool raced = result.peer.has_value();
  const harness::PeerResult peer = result.peer.value_or(harness::PeerResult{});
  add(raced, peer.microseconds, 1);
  add(raced, peer.first_microseconds, 1);
  add(raced, peer.control, 3);
  add(raced, peer.speedup, 3);
  cells.emplace_back(result.fault.empty() ? "ok" : "WRONG");
  return cells;
}

std::string notes(Device device, std::span<const RaceResult> results) {
  std::string text;
  std::set<std::string> general;
  for (const RaceResult& result : results) {
    const std::string title = printable(result.row.title());
    if (!result.fault.empty()) text += fmt::format("{} is WRONG: {}\n", title, result.fault);
    if (result.microseconds.value_or(HUGE_VAL) < result.floor_microseconds) {
      text += fmt::format(
          "{} ran under its floor: it read from a cache, or faster than a copy does\n", title);
    }
    if (!result.why_no_peer.empty()) general.insert("No peer: " + result.why_no_peer);
    if (!result.peer) continue;
    const bool widened = device == Device::cpu() && bits(result.row.input) == 16;
    general.insert("Peer: " + result.peer->provider + (widened ? ", in f32 for 16-bit rows" : ""));
  }
  for (const std::string& line : general) text += line + "\n";
  return text;
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text;
}

std::optional<double> geomean_speedup(std::span<const RaceResult> results) {
  double logarithms = 0;
  int count = 0;
  for (const RaceResult& result : results) {
    if (!result.peer) continue;
    logarithms += std::log(result.peer->speedup);
    ++count;
  }
  if (count == 0) return {};
  return std::exp(logarithms / count);
}

std::string devices_table(std::span<const DeviceInfo> devices, const Missing& missing) {
  std::string text;
  for (const auto& [name, target, why_not_usable] : devices) {
    text += fmt::format("{:8}{} ({}), {} {}, {:.1f} GB\n", name, target.model, target.architecture,
                        target.processors, name == "cpu" ? "threads" : "SMs",
                        static_cast<double>(target.memory_bytes) / 1e9);
    if (!why_not_usable.empty()) text += fmt::format("{:8}not usable: {}\n", "", why_not_usable);
  }
  for (const auto& [name, why] : missing) text += fmt::format("{:8}missing: {}\n", name, why);
  return text;
}

std::string problems_table(std::span<const Row> rows) {
  std::vector<Cells> table{problem_header()};
  for (const Row& row : rows) table.push_back(problem_cells(row));
  return aligned(table, 3);
}

std::string results_table(Device device, std::span<const RaceResult> results) {
  std::vector<Cells> table{problem_header()};
  table[0].insert(table[0].end(), {"time us", "TFLOP/s", "GB/s", "floor us", "peer us", "first us",
                                   "control", "speed-up", "check"});
  for (const RaceResult& result : results) table.push_back(result_cells(result));

  std::string text = fmt::format("{}: {}\n\n{}\n{}", device.name(), device.model(),
                                 aligned(table, 3), notes(device, results));
  if (results.size() == 1) return text + fmt::format("Config: {}\n", results[0].config.text());
  if (const auto mean = geomean_speedup(results))
    text += fmt::format("Geometric mean speed-up: {:.3f}\n", *mean);
  return text;
}

}  // namespace heddle::cli
