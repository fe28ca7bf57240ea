#include "cpu/tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace heddle::detail::cpu {
namespace {

using abi::ceil_div;
using abi::round_up;
using std::int64_t;

constexpr std::size_t kMaxScratchBytes = 64 << 20;
constexpr int64_t kMaxPinnedSide = 4096;

constexpr int64_t kMaxTileRows = 1056;
constexpr int64_t kMaxTileRowBytes = 2048;  // So that B's panel takes half of a 1 MB L2.
constexpr int64_t kShortestChunk = 16;      // That tiles are cut down to.
constexpr int64_t kMaxDotColumns = 256;
// The direct methods gain more from long lines than from keeping A or the sums in L1.
constexpr int64_t kMaxLine = 32768;
constexpr int64_t kHotBytes = 256 << 10;

// Costs, in multiply-adds.
constexpr double kReadingCost = 16;     // Of an element of A or B.
constexpr double kLineCost = 16384;     // Of starting on a row of B, with Method::rows.
constexpr double kPartialCost = 64;     // Of writing a partial sum, and reading it back.
constexpr double kReductionCost = 2e5;  // Of starting the threads a second time.

int64_t max_depth(const Choice& choice) {
  return choice.panels.method == Method::columns ? kMaxLine : Panels::kMaxDepth;
}

/// How much of each line of B a direct tile takes, so that its rows of that length stay in L2.
int64_t hot_length(const Choice& choice) {
  const int64_t rows = std::min(choice.problem.m(), Panels::kMaxARows);
  return std::min<int64_t>(kMaxLine,
                           std::bit_floor<std::uint64_t>(kHotBytes / choice.sum_bytes() / rows));
}

double cost(const Choice& choice) {
  const auto m = static_cast<double>(choice.panels.m);
  const auto n = static_cast<double>(choice.panels.n);
  const double step =
      m * n + kReadingCost * (m + n) + (choice.panels.method == Method::rows ? kLineCost : 0);
  const double task = step * static_cast<double>(choice.panels.halves) *
                      static_cast<double>(ceil_div(choice.problem.mean_k() + 1, choice.split));
  const double rounds =
      std::ceil(static_cast<double>(choice.tiles(choice.whole())) * choice.split / choice.threads);
  return choice.split == 1 ? rounds * task
                           : rounds * (task + kPartialCost * m * n) + kReductionCost;
}

void cut_k(Choice& choice, int split, const Knobs& pins) {
  const int64_t k = choice.problem.k();
  const int64_t longest = std::min(k, ceil_div(ceil_div(k, kPartStep), split) * kPartStep);
  const int64_t usual =
      choice.panels.method == Method::columns ? hot_length(choice) : Panels::kMaxDepth;
  choice.split = split;
  choice.panels.depth = pins.tile_k != 0 ? pins.tile_k : std::clamp<int64_t>(longest, 1, usual);
  choice.panels.one_block =
      choice.packs() && choice.panels.halves == 1 && longest <= choice.panels.depth;
}

/// Takes the smallest tile that cuts D into this many parts each way.
void cut_d(Choice& choice, int64_t rows, int64_t columns) {
  choice.panels.m = round_up(ceil_div(choice.problem.m(), rows), choice.micro_rows());
  choice.panels.n = round_up(ceil_div(choice.problem.n(), columns), choice.micro_columns());
}

/// The partial results of reductions grow with D, so only the caller's limit holds for them.
std::size_t limit_for(const Choice& choice, const Request& request) {
  return std::min(request.scratch_limit, kMaxScratchBytes + choice.reductions().scratch_bytes);
}

/// Large tiles read the least, but must keep all threads equally busy, and fit in the limit.
void choose_tile(Choice& choice, const Request& request) {
  const int64_t widest = choice.packs() ? kMaxTileRowBytes / choice.sum_bytes()
                         : choice.panels.method == Method::rows ? hot_length(choice)
                                                                : kMaxDotColumns;
  const int64_t rows =
      ceil_div(choice.problem.m(), choice.packs() ? kMaxTileRows : Panels::kMaxARows);
  const int64_t columns = ceil_div(choice.problem.n(), widest);
  const int cuts = ceil_div(choice.threads, choice.split);
  Choice trial = choice;
  double least = HUGE_VAL;
  for (int more_rows = 0; more_rows < cuts; ++more_rows) {
    for (int more_columns = 0; more_columns < cuts; ++more_columns) {
      cut_d(trial, rows + more_rows, columns + more_columns);
      const double price = cost(trial);
      if (price < least) choice.panels = trial.panels;
      least = std::min(least, price);
    }
  }
  // Smaller tiles have more partial results, so the smallest need not take the least.
  trial = choice;
  while (choice.scratch_bytes() > limit_for(choice, request) && trial.scratch_per_thread() > 0) {
    Panels& panels = trial.panels;
    if (panels.depth > Panels::kMaxDepth) {
      panels.depth /= 2;
    } else {
      panels.m = round_up(ceil_div(panels.m, 2), choice.micro_rows());
      panels.n = round_up(panels.n / 2, choice.micro_columns());
    }
    if (trial.scratch_bytes() <= choice.scratch_bytes()) choice.panels = panels;
  }
}

/// Empty if the pinned tile suits this instruction set and method.
std::string pin_tile(Choice& choice, const Knobs& pins) {
  Choice least = choice;
  Choice most = choice;
  cut_d(least, kMaxExtent, kMaxExtent);
  most.panels.m = choice.packs() ? kMaxPinnedSide : Panels::kMaxARows;
  most.panels.n = choice.packs() ? kMaxPinnedSide : kMaxLine;
  Panels& panels = choice.panels;
  panels.m = choice.swap ? pins.tile_n : pins.tile_m;
  panels.n = choice.swap ? pins.tile_m : pins.tile_n;
  if (panels.m % least.panels.m == 0 && panels.n % least.panels.n == 0 &&
      panels.m <= most.panels.m && panels.n <= most.panels.n && pins.tile_k <= max_depth(choice)) {
    return {};
  }
  const Knobs unit = configuration(least);
  const Knobs bound = configuration(most);
  return fmt::format("with {} a tile is a multiple of {}x{}x1, up to {}x{}x{}",
                     text(Knobs{.kernel = unit.kernel, .stages = unit.stages}), unit.tile_m,
                     unit.tile_n, bound.tile_m, bound.tile_n, max_depth(choice));
}

void choose_tile_and_split(Choice& choice, const Request& request) {
  const Knobs& pins = request.pins;
  const auto with_split = [&](int split) {
    Choice trial = choice;
    cut_k(trial, split, pins);
    if (pins.tile_m == 0) choose_tile(trial, request);
    return trial;
  };

  choice = with_split(std::max(pins.split, 1));
  // A split that follows from m, the threads or the limit would change a row's bits with them.
  if (pins.split == 0 && request.batch_invariant == 0 &&
      choice.tiles(choice.whole()) < 4 * choice.threads) {
    for (int split = 2; split <= choice.threads; ++split) {
      if (choice.threads % split != 0) continue;
      const Choice trial = with_split(split);
      if (trial.scratch_bytes() <= limit_for(trial, request) && cost(trial) < cost(choice))
        choice = trial;
    }
  }
}

void divide_chunks(Choice& choice) {
  const int64_t length = choice.signals.length(choice.problem);
  if (length < kShortestChunk) return;
  const int64_t most = std::min(length, choice.signals.along(choice.panels.m, choice.panels.n));
  int64_t band = most;
  while (length % band != 0) --band;
  if (2 * band >= most || length % kRoundChunk == 0) choice.band = band;
}

/// Threads work on one chunk at a time, so that is what they must share evenly.
void choose_for_one_chunk(Choice& choice, const Request& request) {
  const SignalRequest& signals = choice.signals;
  const Problem whole = choice.problem;
  const int64_t length = signals.chunks(whole, kRoundChunk).size(0);
  Shape& shape = choice.problem.d.shape;
  int64_t& lines = signals.kind.of_columns ? shape.columns : shape.rows;
  lines = std::min(lines, std::max(length, kShortestChunk));
  choose_tile_and_split(choice, request);
  choice.problem = whole;
  divide_chunks(choice);
}

}  // namespace

std::string complete(Choice& choice, const Request& request) {
  if (request.pins.tile_m != 0) {
    if (std::string reason = pin_tile(choice, request.pins); !reason.empty()) return reason;
  }
  if (choice.signals.kind.any()) {
    Choice chunked = choice;
    choose_for_one_chunk(chunked, request);
    if (chunked.scratch_bytes() <= limit_for(chunked, request)) {
      choice = chunked;
      return {};
    }
  }
  choose_tile_and_split(choice, request);
  divide_chunks(choice);
  const std::size_t limit = limit_for(choice, request);
  if (choice.scratch_bytes() <= limit) return {};
  return fmt::format(
      "{} {} bytes of scratch, and the limit is {}{}",
      choice.problem.epilogue.reduces() ? "with the epilogue's reductions it needs" : "it needs",
      choice.scratch_bytes(), limit, limit == kMaxScratchBytes ? " (64 MiB) for every call" : "");
}

}  // namespace heddle::detail::cpu
