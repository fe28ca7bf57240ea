// Measures the planner. For each row of a shape file it races the planner's best candidates and the
// vendor's first plain GEMM, verifies the fastest, and prints one line of CSV for each.
//
//   sweep FILE CANDIDATES ROUNDS [PINS...]
//
// With PINS such as band=8,bands=rows, it takes the best candidates that agree with each.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/error.hpp"
#include "harness/check.hpp"
#include "harness/compile.hpp"
#include "harness/outline.hpp"
#include "harness/shape_file.hpp"
#include "heddle/heddle.hpp"

namespace {

using namespace heddle;
using namespace heddle::harness;

struct Entry {
  Row row;
  std::vector<Config> configs;
};

Entry entry_for(const Row& row, const std::vector<Config>& pins, std::size_t count, Device device) {
  Entry entry{row, {}};
  for (const Config& pin : pins) {
    std::vector<Config> best;
    const std::string why =
        detail::why_fails([&] { best = candidates_for(row.to_case(), device, {.config = pin}); });
    if (!why.empty()) fmt::print(stderr, "{} is passed over: {}\n", row.title(), why);
    best.resize(std::min(best.size(), count));
    std::ranges::copy_if(best, std::back_inserter(entry.configs), [&](const Config& config) {
      return std::ranges::count(entry.configs, config) == 0;
    });
  }
  return entry;
}

void compile_in_parallel(const std::vector<Entry>& entries, Device device) {
  std::vector<Call> calls;
  for (const auto& [row, configs] : entries) {
    for (const Config& config : configs) calls.push_back({row.to_case(), {.config = config}});
  }
  prepare_in_parallel(calls, device);
}

/// The card's clock hops between levels, which upsets a median of few rounds more than a mean.
double mean(const Timing& timing) {
  return std::reduce(timing.rounds.begin(), timing.rounds.end()) /
         static_cast<double>(timing.rounds.size());
}

/// False if the fastest candidate's result is wrong.
bool race(const Entry& entry, int rounds, Stream& stream) {
  const auto& [row, configs] = entry;
  if (configs.empty()) return true;
  const int sets = sets_to_rotate(stream.device(), Operands::bytes_used_by(row.to_case()));
  Operands operands{row.to_case(), stream, sets};
  std::optional<Operands> unfused;
  if (row.has_epilogue()) unfused.emplace(row.without_epilogue().to_case(), stream, sets);
  Operands& plain = unfused ? *unfused : operands;
  Timer timer{stream, {.warmup = 0, .repeat = rounds, .sets = sets}};
  for (const Config& config : configs)
    timer.add([&](int set) { operands.multiply({.config = config}, set); });
  std::size_t vendor = 0;  // Where it cannot run the row, the planner's choice stands in.
  detail::why_fails([&] {
    vendor = timer.add([&](int set) { plain.multiply({.provider = Provider::vendor}, set); });
  });
  const std::vector<Timing> timings = timer.run();

  for (std::size_t i = 0; i < configs.size(); ++i) {
    fmt::print("{},{},{},{},{},{},{},{},{},\"{}\",{:.3f},{:.3f}\n", row.m, row.n, row.k, row.batch,
               name(row.input), name(row.output_type()), row.layout, row.epilogue_name(), i,
               configs[i].text(), mean(timings[i]), mean(timings[vendor]));
  }
  std::fflush(stdout);
  operands.reset_output();
  timer.replay(
      std::ranges::min_element(timings.begin(), timings.begin() + std::ssize(configs), {}, mean) -
      timings.begin());
  const std::string fault = check(operands).fault;
  if (!fault.empty()) fmt::print(stderr, "{} is wrong: {}\n", row.title(), fault);
  return fault.empty();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 3)
    throw std::invalid_argument{"usage: sweep FILE CANDIDATES ROUNDS [PINS...]"};
  std::vector<Config> pins(words.size() == 3 ? 1 : 0);
  for (std::size_t i = 3; i < words.size(); ++i) pins.emplace_back(words[i]);

  const std::vector<Row> rows = read_shapes(words[0]).rows;
  if (rows.empty()) throw std::invalid_argument{words[0] + " has no GEMMs"};

  Stream stream{Device::best()};
  std::vector<Entry> entries;
  entries.reserve(rows.size());
  for (const Row& row : rows)
    entries.push_back(entry_for(row, pins, std::stoul(words[1]), stream.device()));
  compile_in_parallel(entries, stream.device());

  fmt::print("m,n,k,batch,input,output,layout,epilogue,rank,config,time_us,vendor_first_us\n");
  bool right = true;
  for (const Entry& entry : entries) right = race(entry, std::stoi(words[2]), stream) && right;
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sweep: %s\n", error.what());
  return 1;
}
