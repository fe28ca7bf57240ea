#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "cli/report.hpp"
#include "cli/summary.hpp"
#include "core/files.hpp"
#include "runtime/registry.hpp"

namespace heddle::cli {
namespace {

using harness::RaceResult;
using harness::Row;
using Cells = std::vector<std::string>;
using Results = std::span<const RaceResult>;

constexpr const char* kUnderItsFloor =
    " ran under its floor: it read from a cache, or faster than a copy does\n";

/// The first `text_columns` go to the left, and the rest to the right. A cell past the header's
/// last is a remark, which has no column.
std::string aligned(const std::vector<Cells>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Cells& cells : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const Cells& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      text += i >= widths.size() ? cells[i]
              : i < text_columns ? fmt::format("{:<{}}", cells[i], widths[i])
                                 : fmt::format("{:>{}}", cells[i], widths[i]);
      text += i + 1 < cells.size() ? "  " : "\n";
    }
  }
  return text;
}

std::string verdict_of(const std::string& fault) {
  return fault.empty() ? "ok" : "WRONG: " + fault;
}

std::string calls_of(const Row& row) { return row.count ? fmt::to_string(*row.count) : "-"; }

/// The problems that are skipped, or the others, each followed by the cells that `more` gives it.
/// Empty if there is none.
std::string table_of(Results results, bool skipped, const Cells& headings,
                     const std::function<Cells(const RaceResult&)>& more) {
  const bool counted =
      std::ranges::any_of(results, [](const RaceResult& it) { return it.row.count.has_value(); });
  std::vector<Cells> table{{"name", "type", "layout", "m", "n", "k", "batch"}};
  const bool grouped =
      std::ranges::any_of(results, [](const RaceResult& it) { return it.row.groups > 0; });
  if (grouped) table[0].emplace_back("groups");
  if (counted) table[0].emplace_back("calls");
  std::ranges::copy(headings, std::back_inserter(table[0]));
  for (const RaceResult& result : results) {
    if (result.skipped.empty() == skipped) continue;
    const Row& row = result.row;
    std::string types = row.input_name();
    if (row.input_b && *row.input_b != row.input) types += fmt::format("*{}", name(*row.input_b));
    if (row.weights != "none") types += " " + row.weights;
    if (row.output_name() != types) types += ">" + row.output_name();
    Cells& cells = table.emplace_back(Cells{printable(row.title()), printable(types), row.layout});
    for (const std::int64_t size : {row.m, row.n, row.k, row.batch})
      cells.push_back(fmt::to_string(size));
    if (grouped)
      cells.push_back(row.groups > 0 ? fmt::format("{} of {}", row.groups, row.groups_of) : "-");
    if (counted) cells.push_back(calls_of(row));
    std::ranges::copy(more(result), std::back_inserter(cells));
  }
  return table.size() == 1 ? "" : aligned(table, 3) + "\n";
}

std::string skipped_table(Results results) {
  const std::string table = table_of(
      results, true, {}, [](const RaceResult& it) { return Cells{printable(it.skipped)}; });
  return table.empty() ? "" : "Cannot run:\n" + table;
}

Cells result_cells(const RaceResult& result, bool tuning, bool forms) {
  Cells cells;
  const auto add = [&](bool known, double value, int decimals) {
    cells.push_back(known ? fmt::format("{:.{}f}", value, decimals) : "-");
  };
  const bool timed = result.microseconds.has_value();
  const double time = result.microseconds.value_or(1);
  const double tflops = result.row.flops() / time / 1e6;
  if (tuning) {
    const harness::UntunedResult untuned = result.untuned.value_or(harness::UntunedResult{});
    add(result.untuned.has_value(), untuned.microseconds, 1);
    add(timed, time, 1);
    add(result.untuned.has_value(), untuned.gain, 3);
  } else {
    add(timed, time, 1);
    add(timed, tflops, tflops < 10 ? 3 : 0);
    add(timed, result.row.bytes() / time / 1e3, 0);
    add(timed, result.floor_microseconds, 1);
  }

  const bool raced = result.peer.has_value();
  const harness::PeerResult peer = result.peer.value_or(harness::PeerResult{});
  if (forms) cells.emplace_back(raced ? text(peer.form) : "-");
  add(raced, peer.microseconds, 1);
  add(raced, peer.first_microseconds, 1);
  add(raced, peer.control, 3);
  add(raced, peer.speedup, 3);
  cells.emplace_back(result.fault.empty() ? "ok" : "WRONG");
  return cells;
}

std::string notes(Device device, Results results) {
  std::string text;
  std::set<std::string> general;
  std::vector<std::string> tuned;
  for (const RaceResult& result : results) {
    const std::string title = printable(result.row.title());
    if (!result.fault.empty()) text += fmt::format("{} is WRONG: {}\n", title, result.fault);
    for (const std::string& candidate : result.rejected)
      text += fmt::format("{} has a WRONG candidate, {}\n", title, candidate);
    if (result.microseconds.value_or(HUGE_VAL) < result.floor_microseconds)
      text += title + kUnderItsFloor;
    if (const auto& plain = result.plain) {
      text += fmt::format("{} takes {:.3f} times as long with {} as with no epilogue\n", title,
                          plain->cost, result.row.epilogue);
    }
    if (result.tuned) tuned.push_back(title);
    if (!result.why_no_peer.empty()) general.insert("No peer: " + result.why_no_peer);
    const bool widened = device == Device::cpu() && bits(result.row.input) <= 16;
    if (const auto& peer = result.peer) {
      general.insert("Peer: " + peer->provider +
                     (widened ? ", in f32 for rows of 8 or 16 bits" : ""));
      if (!peer->why_not_fused.empty()) general.insert("No fused peer: " + peer->why_not_fused);
    }
  }
  if (!tuned.empty()) {
    const detail::TuningStore store{detail::processor_of(device).target()};
    text += fmt::format("Tuned, in {}: {}\n", printable(store.folder()), fmt::join(tuned, ", "));
  }
  for (const std::string& line : general) text += line + "\n";
  return text;
}

Cells direction_cells(const harness::InteractionRow& row, bool backward,
                      const harness::InteractionResult::Direction& it) {
  Cells cells{backward ? "backward" : "forward", fmt::format("{:.1f}", it.microseconds),
              fmt::format("{:.0f}", row.bytes(backward) / it.microseconds / 1e3),
              fmt::format("{:.1f}", it.floor_microseconds),
              fmt::format("{:.0f}%", 100 * it.floor_microseconds / it.microseconds)};
  if (const auto& peer = it.peer) {
    cells.insert(cells.end(),
                 {fmt::format("{:.1f}", peer->microseconds), fmt::format("{:.3f}", peer->control),
                  fmt::format("{:.3f}", peer->speedup)});
  }
  return cells;
}

std::string notes(std::span<const harness::InteractionResult> results) {
  std::string text;
  std::set<std::string> general;
  for (const auto& [row, directions, peer, fault, skipped] : results) {
    const std::string title = printable(row.title());
    if (!fault.empty()) text += fmt::format("{} is WRONG: {}\n", title, fault);
    if (!skipped.empty()) text += fmt::format("{} cannot run: {}\n", title, printable(skipped));
    if (std::ranges::any_of(directions,
                            [](const auto& it) { return it.microseconds < it.floor_microseconds; }))
      text += title + kUnderItsFloor;
    if (!peer.empty())
      general.insert(directions.at(0).peer ? "Peer: " + peer + ", in f32" : "No peer: " + peer);
  }
  for (const std::string& line : general) text += line + "\n";
  return text;
}

/// `skipped` says which rows have none.
std::string kernels_and(const std::string& skipped, const detail::Target& target,
                        const Kernels& kernels) {
  if (kernels.empty()) return skipped;
  std::vector<Cells> table{{"kernel", "bytes", "state"}};
  for (const auto& [name, bytes, compiled] : kernels)
    table.push_back({name, fmt::to_string(bytes), compiled ? "compiled" : "cached"});
  return fmt::format("{}\n{}Kernels for {} with {} SMs are in {}\n", aligned(table, 1), skipped,
                     target.architecture, target.processors, printable(detail::cache_folder()));
}

std::string duration(double microseconds) {
  if (std::abs(microseconds) < 1e3) return fmt::format("{:.1f} us", microseconds);
  if (std::abs(microseconds) < 1e6) return fmt::format("{:.2f} ms", microseconds / 1e3);
  return fmt::format("{:.2f} s", microseconds / 1e6);
}

std::string totals(const Summary& summary) {
  if (!summary.calls) return {};
  std::string text = fmt::format("Calls: {}", *summary.calls);
  if (summary.skipped_calls > 0)
    text += fmt::format(", of which {} cannot run", summary.skipped_calls);
  text += "\n";
  if (!summary.own) return text;
  text += fmt::format("Total time: {}\n", duration(*summary.own));
  for (const auto& [other, time] : {std::pair{"the untuned choice", summary.untuned},
                                    {"the peer", summary.peer},
                                    {"the peer's first choice", summary.peer_first}}) {
    if (!time) continue;
    text += fmt::format("Time saved over {}: {} of {}\n", other, duration(*time - *summary.own),
                        duration(*time));
  }
  return text;
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text;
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

std::string problems_table(Results results) {
  return table_of(results, false, {}, [](const RaceResult&) { return Cells{}; }) +
         skipped_table(results) + totals(Summary{results});
}

std::string results_table(Device device, Results results) {
  const Summary summary{results};
  const bool tuning = summary.gain.has_value();
  Cells headings = tuning ? Cells{"untuned us", "tuned us", "gain"}
                          : Cells{"time us", "TFLOP/s", "GB/s", "floor us"};
  const bool forms = std::ranges::any_of(
      results, [](const RaceResult& it) { return it.peer && it.row.has_epilogue(); });
  if (forms) headings.emplace_back("peer form");
  headings.insert(headings.end(), {"peer us", "first us", "control", "speed-up", "check"});
  const auto cells = [&](const RaceResult& result) { return result_cells(result, tuning, forms); };

  std::string text = fmt::format("{}: {}\n\n{}{}{}{}", device.name(), device.model(),
                                 table_of(results, false, headings, cells), skipped_table(results),
                                 notes(device, results), totals(summary));
  if (results.size() == 1 && results[0].skipped.empty())
    return text + fmt::format("Config: {}\n", results[0].config.text());
  if (summary.gain) text += fmt::format("Geometric mean gain from tuning: {:.3f}\n", *summary.gain);
  if (summary.speedup) text += fmt::format("Geometric mean speed-up: {:.3f}\n", *summary.speedup);
  return text;
}

std::string kernels_table(const detail::Target& target, Results results, const Kernels& kernels) {
  return kernels_and(skipped_table(results), target, kernels);
}

std::string kernels_table(const detail::Target& target,
                          std::span<const harness::InteractionResult> results,
                          const Kernels& kernels) {
  return kernels_and(notes(results), target, kernels);
}

std::string interactions_table(std::span<const harness::InteractionResult> results, bool ran) {
  const bool peers = std::ranges::any_of(results, [](const harness::InteractionResult& it) {
    return !it.directions.empty() && it.directions[0].peer;
  });
  std::vector<Cells> table{{"name", "type", "batch", "features", "dim", "width"}};
  if (ran)
    table[0].insert(table[0].end(), {"direction", "time us", "GB/s", "floor us", "of a copy"});
  if (peers) table[0].insert(table[0].end(), {"peer us", "control", "speed-up"});
  if (ran) table[0].emplace_back("check");
  for (const auto& [row, directions, peer, fault, skipped] : results) {
    Cells problem{printable(row.title()), std::string{name(row.type)}};
    for (const std::int64_t size :
         {row.batch, row.features, row.dim, interaction_width(row.features, row.dim, row.options)})
      problem.push_back(fmt::to_string(size));
    if (directions.empty()) table.emplace_back(problem).resize(table[0].size(), "-");
    for (std::size_t i = 0; i < directions.size(); ++i) {
      Cells& cells = table.emplace_back(problem);
      std::ranges::copy(direction_cells(row, i == 1, directions[i]), std::back_inserter(cells));
      cells.resize(table[0].size() - 1, "-");
      cells.emplace_back(fault.empty() ? "ok" : "WRONG");
    }
  }
  return aligned(table, 2) + "\n" + notes(results);
}

std::string survey_table(Device device, const harness::Survey& survey) {
  std::string text;
  for (const auto& [number, command, problem, fault] : survey.failures)
    text += fmt::format("Case {} fails: {}\n  {}\n  {}\n\n", number, fault, problem, command);
  return fmt::format("{}{} of {} cases are right on {} ({}){}\n", text,
                     survey.cases - survey.failures.size(), survey.cases, device.name(),
                     device.model(),
                     survey.kernels > 0 ? fmt::format(", over {} kernels", survey.kernels) : "");
}

std::string arrival_table(Device device, const harness::ArrivalResult& it) {
  const auto time = [](double microseconds) { return fmt::format("{:.1f}", microseconds); };
  return fmt::format(
      "{} on {}, {}\n{} chunks of {} rows, from chunk {}\n{}\n\n{}\n"
      "Overlapped, it takes {:.3f} times as long as the longer of the copy and the GEMM.\n"
      "With every flag set, waiting makes the GEMM {:.3f} times as long, and announcing {:.3f}.\n",
      it.row.title(), device.name(), device.model(), it.chunks, it.chunk, it.pivot,
      it.config.text(),
      aligned({{"copy us", "GEMM us", "serial us", "overlapped us", "check"},
               {time(it.copy), time(it.gemm), time(it.serial), time(it.overlapped),
                verdict_of(it.fault)}},
              0),
      it.overlapped / std::max(it.copy, it.gemm), it.waiting_cost, it.announcing_cost);
}

std::string chains_table(const harness::ChainOptions& options,
                         std::span<const harness::ChainResult> results, bool trace) {
  std::vector<Cells> kernels{{"device", "stream", "kernel on device", "kernel overall"}};
  std::vector<Cells> times{
      {"device", "streams", "kernels", "eager us", "replay us", "speed-up", "check"}};
  for (const harness::ChainResult& it : results) {
    times.push_back({it.device, fmt::to_string(options.streams), fmt::to_string(options.kernels),
                     fmt::format("{:.1f}", it.eager_microseconds),
                     fmt::format("{:.1f}", it.replay_microseconds),
                     fmt::format("{:.2f}", it.eager_microseconds / it.replay_microseconds),
                     verdict_of(it.fault)});
    if (!trace) continue;
    for (const auto [stream, on_device, overall] : it.kernels)
      kernels.push_back(
          {it.device, fmt::to_string(stream), fmt::to_string(on_device), fmt::to_string(overall)});
  }
  return (trace ? aligned(kernels, 1) + "\n" : "") + aligned(times, 1);
}

}  // namespace heddle::cli
